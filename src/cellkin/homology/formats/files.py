"""Finding homology files, and telling what kind each is."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from cellkin import account
from cellkin.core.compute.threads import map_threads
from cellkin.errors import InputError
from cellkin.homology.formats import eggnog
from cellkin.homology.formats.hits import ReadOptions, read_hits
from cellkin.homology.formats.links import Column, Links, NameTable
from cellkin.homology.formats.tables import read_table
from cellkin.io.store import ownership
from cellkin.io.tables import text

IDS_SUFFIX = ".ids.tsv"
MAX_FILES = 5000  # 20 species make 380 tables of hits


def read_files(paths: list[text.PathLike], options: ReadOptions) -> list[Links]:
    """Read files and folders of any kind of homology table. A folder may hold other files too."""
    given = [text.existing(path) for path in paths]
    files = list(dict.fromkeys(file for path in given for file in _files_in(path)))

    def attempt(file: Path) -> Links | eggnog.Annotations | text.NotATable:
        try:
            return _read_file(file, options)
        except text.NotATable as error:
            return error

    read = dict(zip(files, map_threads(attempt, files), strict=True))
    for file, one in read.items():
        if isinstance(one, text.NotATable):
            if file in given or all(isinstance(other, Exception) for other in read.values()):
                raise one
            account.note(file, "files", 1, {f"that is no table of homologs ({one})": 1})
    annotated = [one for one in read.values() if isinstance(one, eggnog.Annotations)]
    tables = [one for one in read.values() if isinstance(one, Links)]
    return tables + eggnog.link_annotations(annotated, options.eggnog_level)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    outputs = ownership.listed_below(path, "map", "report", "project")
    found = [
        file
        for file in sorted(path.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
        and file.is_file()
        and not (file in outputs or file.name.endswith(IDS_SUFFIX))
        # The same groups, without their species.
        and not (file.name == "Orthogroups.txt" and file.with_suffix(".tsv").exists())
    ]
    if not 0 < len(found) <= MAX_FILES:
        raise InputError(
            f"The folder {path} holds {len(found):,} files, and 1 to {MAX_FILES:,} are read. Give "
            "the folder of the homology tables, such as OrthoFinder's Orthogroups or Orthologues."
        )
    return found


def _read_file(path: Path, options: ReadOptions) -> Links | eggnog.Annotations:
    first = text.head(path)
    if first[0].startswith(">"):
        raise text.NotATable(
            f"{path} is FASTA, not a table. Give it as --sequences SPECIES={path}."
        )
    if eggnog.is_eggnog(first):
        return eggnog.read_eggnog(path)
    if hits := read_hits(path, first, options.evalue):
        return replace(hits, columns=[_with_header_fields(one, path) for one in hits.columns])
    return read_table(path, options)


def _with_header_fields(column: Column, table: Path) -> Column:
    """Give hits the FASTA headers' fields, if `cellkin homology` left them near their table."""
    label, names = column.table.label, column.table.names
    nearby = (folder / f"{label}{IDS_SUFFIX}" for folder in table.absolute().parents[:2])
    if path := next(filter(Path.is_file, nearby), None):
        with text.open_text(path) as handle:
            fields = pd.read_table(handle, dtype=object, na_filter=False)
        if "id" not in fields:
            raise InputError(f"{path} has no column 'id'.")
        names = names[["id"]].merge(fields.drop_duplicates("id"), how="left").fillna("")
    names = names.loc[:, (names != "").any() | (names.columns == "id")]
    return replace(column, table=NameTable(unquote(label), names, str(table)))
