"""Telling the files that cellkin wrote from the user's. Only the first are replaced or deleted.

A command that fills a folder leaves a hidden record there, with a fingerprint of each file. A file
that stands alone carries its proof inside.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import h5py

from cellkin import keys
from cellkin.errors import InputError

RECORD = ".cellkin-{}.json"
MAX_DEPTH = 3  # from a record down to its files, as in homology/ab/a_to_b.txt
PIECES, PIECE_BYTES = 16, 2**20  # a larger file is known by its size and by these pieces of it
WRITTEN_BY = "written_by"  # an HDF5 attribute, which anndata drops when a user saves the file anew


def fingerprint(path: Path) -> str:
    size = path.stat().st_size
    digest, stride = hashlib.sha256(str(size).encode()), max(PIECE_BYTES, size // PIECES)
    with path.open("rb") as handle:
        for start in [*range(0, size, stride), max(size - PIECE_BYTES, 0)]:
            handle.seek(start)
            digest.update(handle.read(PIECE_BYTES))
    return digest.hexdigest()


def write_record(folder: Path, command: str, files: Iterable[Path]) -> None:
    """Note that a command wrote these files of a folder."""
    listed = {file.relative_to(folder).as_posix(): fingerprint(file) for file in files}
    (folder / RECORD.format(command)).write_text(json.dumps(listed, indent=1), encoding="utf-8")


def recorded(folder: Path, command: str) -> list[Path]:
    """The files that a command wrote into a folder and that are unchanged since, and its record."""
    record = folder / RECORD.format(command)
    inside = {
        folder / name: known
        for name, known in _read(record).items()
        if (folder / name).resolve().is_relative_to(folder.resolve())
    }
    unchanged = [file for file in inside if file.is_file() and fingerprint(file) == inside[file]]
    return [*unchanged, record] if inside else []


def listed_below(folder: Path, *commands: str) -> set[Path]:
    """The files that these commands ever wrote into a folder, or into any folder inside it."""
    records = [one for command in commands for one in folder.rglob(RECORD.format(command))]
    return {record.parent / name for record in records for name in _read(record)}


def _read(record: Path) -> dict[str, str]:
    try:
        return dict(json.loads(record.read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def check_replaceable(path: Path) -> None:
    """Stop if writing here would destroy something of the user's."""
    if path.is_file() and path.stat().st_size and not (_is_recorded(path) or _proves_itself(path)):
        raise InputError(
            f"{path} is in the way. cellkin did not write it, or it was changed since, so it is not "
            "replaced. Move or delete it, or choose another output path."
        )


def _is_recorded(path: Path) -> bool:
    path = path.absolute()
    known = [
        _read(record).get(path.relative_to(folder).as_posix())
        for folder in path.parents[:MAX_DEPTH]
        for record in folder.glob(RECORD.format("*"))
    ]
    return path.match(RECORD.format("*")) or fingerprint(path) in known


def _proves_itself(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        with path.open("rb") as handle:
            header = set(handle.readline(1000).rstrip().decode("latin-1").split(","))
        return header == {"gene", *keys.TRIKU_COLUMNS}  # the table of `cellkin select`
    try:
        with h5py.File(path, "r") as file:
            # Format 1 has no attribute, so there the version is all the proof.
            return WRITTEN_BY in file.attrs or file[f"uns/{keys.RUN}/format_version"][()] == 1
    except OSError, KeyError:
        return False
