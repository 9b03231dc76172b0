"""Finding homology files, and telling what kind each is."""

from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from cellkin.core.compute.threads import map_threads
from cellkin.errors import InputError
from cellkin.homology.formats import groups, long_table
from cellkin.homology.formats.hits import read_hits
from cellkin.homology.formats.links import COLUMNS, Links, NameTable
from cellkin.homology.formats.tables import pair_links
from cellkin.io.tables import text

IDS_SUFFIX = ".ids.tsv"
DEFAULT_EVALUE = 1e-6


@dataclass(frozen=True)
class ReadOptions:
    evalue: float = DEFAULT_EVALUE
    eggnog_level: str | None = None
    weight_column: str | None = None

    def __post_init__(self) -> None:
        if not self.evalue >= 0:
            raise InputError(f"--evalue must be a number of 0 or more, not {self.evalue!r}.")


def read_files(paths: list[text.PathLike], options: ReadOptions) -> list[Links]:
    """Read files and folders of any kind of homology table."""
    files = [file for path in paths for file in _files_in(text.existing(path))]
    read = map_threads(lambda file: _read_file(file, options), files)
    annotated = [one for one in read if isinstance(one, groups.Members)]
    if len(annotated) == 1:
        raise InputError(
            f"{annotated[0].side.source} is the eggNOG annotation of one species. Give --homology "
            "once for each species' file."
        )
    if len({one.side.label for one in annotated}) < len(annotated):
        annotated = [
            replace(one, side=replace(one.side, label=one.side.source)) for one in annotated
        ]
    found = [links for one in read if isinstance(one, list) for links in one]
    return found + groups.link_groups(annotated, options.eggnog_level)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted([*path.glob("*"), *path.glob("*/*")])
        if file.is_file()
        and not file.name.endswith(IDS_SUFFIX)
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    # In SAMap's layout, the folder may hold databases and logs as well.
    found = [file for file in found if "_to_" in file.name] or found
    if not found:
        raise InputError(f"The folder {path} holds no homology tables.")
    return found


def _read_file(path: Path, options: ReadOptions) -> list[Links] | groups.Members:
    first = text.head(path)
    if first[0].startswith(">"):
        raise InputError(f"{path} is FASTA, not a table. Give it as --sequences SPECIES={path}.")
    if groups.is_eggnog(first):
        return groups.read_eggnog(path)
    if hits := read_hits(path, first, options.evalue):
        return [
            replace(hits, a=_with_header_fields(hits.a, path), b=_with_header_fields(hits.b, path))
        ]
    cells = text.read_cells(path)
    names = text.column_names(cells.iloc[0])
    body = cells.set_axis(names, axis=1).iloc[1:]
    if set(COLUMNS[:4]) <= set(names):
        return long_table.links_of(body.replace({"bit_score": {"": "nan"}}))
    if groups.MGI_SPECIES in names and set(groups.MGI_KEY) & set(names):
        return groups.link_groups(groups.mgi_members(body, path))
    if names[0] in groups.ORTHOFINDER_KEYS or body[names[0]].str.fullmatch(r"OG\d{7}").all():
        return groups.link_groups(groups.orthofinder_members(body, path))
    return [pair_links(cells, names, path, options.weight_column)]


def _with_header_fields(side: NameTable, table: Path) -> NameTable:
    """Give a side the FASTA headers' fields, if `cellkin homology` left them near its table."""
    side_files = (folder / f"{side.label}{IDS_SUFFIX}" for folder in table.absolute().parents[:2])
    names = side.names
    if path := next(filter(Path.is_file, side_files), None):
        with text.open_text(path) as handle:
            fields = pd.read_table(handle, dtype=object, na_filter=False)
        if "id" not in fields:
            raise InputError(f"{path} has no column 'id'.")
        names = names[["id"]].merge(fields.drop_duplicates("id"), how="left").fillna("")
    return NameTable(
        unquote(side.label),
        names.loc[:, (names != "").any() | (names.columns == "id")],
        side.source,
    )
