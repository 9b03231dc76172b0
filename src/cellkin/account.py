"""The account of a run's inputs: what was read, what was used, and why the rest was not."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from cellkin.progress import log


class Entry(NamedTuple):
    source: str
    unit: str  # such as "cells" or "rows"
    read: int
    used: int
    left_out: int
    reason: str


_entries: ContextVar[list[Entry] | None] = ContextVar("account", default=None)


@contextmanager
def kept() -> Iterator[list[Entry]]:
    """Collect what the enclosed work notes."""
    entries: list[Entry] = []
    token = _entries.set(entries)
    try:
        yield entries
    finally:
        _entries.reset(token)


def note(source: object, unit: str, read: int, left_out: Mapping[str, Any]) -> None:
    """Log and keep one entry. `left_out` has a count for each reason, which reads "N <reason>"."""
    lost = int(sum(left_out.values()))
    reason = "; ".join(f"{count:,} {why}" for why, count in left_out.items() if count)
    entry = Entry(str(source), unit, int(read), int(read) - lost, lost, reason)
    line = f"{source}: used {entry.used:,} of {read:,} {unit}"
    if lost or read > 1:
        (log.info if entry.used else log.warning)("%s", line + f". Left out: {reason}" * bool(lost))
    if (entries := _entries.get()) is not None:
        entries.append(entry)
