"""Writing files whole or not at all."""

import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import psutil

from cellkin.errors import InputError
from cellkin.io.store import ownership

ROWS_PER_WRITE = 100_000
FORMULA_START = r"^(?=[=+\-@\t\r])"
NUMBER = r"[+-]?\d+\.?\d*"


def check_outputs(targets: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse, before any work, outputs that would destroy a file or cannot be written."""
    given = list(_paths_in(list(inputs)))
    for target in targets:
        if target.exists() and any(path.exists() and target.samefile(path) for path in given):
            raise InputError(f"{target} is also an input. Choose another output path.")
        if target.is_dir():
            raise InputError(f"{target} is a folder. Choose another output path.")
        ownership.check_replaceable(target)
        _check_closed(target)
        try:
            nearest = next(folder for folder in target.absolute().parents if folder.exists())
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(f"Cannot write to {target.parent}: {error.strerror}.") from error


def _check_closed(target: Path) -> None:
    """Windows cannot replace an open file, and then refuses to rename it to itself too."""
    try:
        if target.exists():
            target.replace(target)
    except PermissionError as error:
        raise InputError(
            f"{target} is open or protected, so it cannot be replaced. Close it, as with "
            "joint.file.close() for an earlier result, or choose another output path."
        ) from error


def _paths_in(given: object) -> Iterator[Path]:
    if isinstance(given, Mapping | list | tuple):
        for item in given.values() if isinstance(given, Mapping) else given:
            yield from _paths_in(item)
    elif isinstance(given, str | os.PathLike):
        yield Path(given).expanduser()
    elif backing_file := getattr(given, "isbacked", False) and getattr(given, "filename", None):
        yield Path(backing_file)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` only once all are complete."""
    prefix = f".partial-{platform.node()}-"
    _remove_abandoned(folder, prefix)
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=folder) as name:
            yield Path(name)
            _move_files(Path(name), folder)
    except BaseException:
        with suppress(OSError):
            for made in missing:
                made.rmdir()
        raise


@contextmanager
def replacing(folder: Path, *commands: str, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Stage the files of `commands[0]`, which take the place of all that these commands left here.

    What the user changed since stays, and so does whatever is among this run's `inputs`.
    """
    with staged(folder) as scratch:
        yield scratch
        files = _files_in(scratch)
        ownership.write_record(scratch, commands[0], files)
        written = [folder / file.relative_to(scratch) for file in _files_in(scratch)]
        for target in written:
            ownership.check_replaceable(target)
        earlier = {file for command in commands for file in ownership.recorded(folder, command)}
    given = [path.resolve() for path in _paths_in(list(inputs))]
    given = [path for path in given if folder.resolve() in path.parents]
    for file in earlier.difference(written):
        if not any(file.resolve().is_relative_to(path) for path in given):
            file.unlink(missing_ok=True)
            with suppress(OSError):  # stops at the first folder that still holds something
                os.removedirs(file.parent)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """A killed run leaves its scratch folder, which may be as large as its result."""
    for path in folder.glob(".partial-*"):
        owner = re.fullmatch(re.escape(prefix) + r"(\d+)-\w+", path.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(path, ignore_errors=True)


def _move_files(scratch: Path, folder: Path) -> None:
    files = _files_in(scratch)
    for file in files:
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())
        (folder / file.relative_to(scratch)).parent.mkdir(parents=True, exist_ok=True)
    for file in files:
        file.replace(folder / file.relative_to(scratch))


def write_csv(table: pd.DataFrame, path: Path | BinaryIO) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a `'` in front."""
    for start in range(0, max(len(table), 1), ROWS_PER_WRITE):
        part = table.iloc[start : start + ROWS_PER_WRITE]
        cells = pd.DataFrame({name: _cells(values) for name, values in part.items()})
        mode = "ab" if start else "wb"
        cells.to_csv(path, mode=mode, header=not start, index=False, lineterminator="\n")


def _cells(values: pd.Series) -> np.ndarray:
    """Each distinct value is turned into text once, and several times quicker than pandas does it."""
    codes, distinct = pd.factorize(values)
    if values.dtype.kind == "f":
        texts = [f"{value:.5g}" for value in distinct.tolist()]
    else:
        names = distinct.astype(str)
        risky = names.str.match(FORMULA_START) & ~names.str.fullmatch(NUMBER)
        texts = names.where(~risky, "'" + names).tolist()
    return np.array([*texts, ""], object)[codes]
