"""The error that every fault in a user's input raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the fix."""


def examples(names: Iterable[object], limit: int = 3) -> str:
    """Quote the first few names for a message."""
    return ", ".join(repr(str(name)[:60]) for name in islice(names, limit)) or "none"


def unknown(kind: str, name: object, known: Iterable[object], where: str = "") -> InputError:
    """Make the error for a name that does not exist, offering the nearest that do."""
    folded = {str(candidate).casefold(): str(candidate) for candidate in known}
    near = get_close_matches(str(name).casefold(), folded, n=5, cutoff=0.5)
    hint = (
        f"Nearest names: {examples((folded[key] for key in near), 5)}."
        if near
        else f"Names include: {examples(folded.values(), 12)}."
    )
    return InputError(f"No {kind} {str(name)!r}{' in ' + where if where else ''}. {hint}")
