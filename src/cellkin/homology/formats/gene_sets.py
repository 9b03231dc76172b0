"""Gene sets: GMT files, and the GO and COG columns of eggNOG-mapper."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats.groups import is_eggnog, read_eggnog_rows
from cellkin.homology.formats.links import NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.io.tables import text

GeneSets: TypeAlias = text.PathLike | Mapping[str, Iterable[str]]

_GO_TERM = re.compile(r"GO:\d{7}")


def read_gene_sets(source: GeneSets) -> tuple[NameTable, pd.DataFrame]:
    """The genes' names, and a row for each membership: `set`, and the `row` of the gene."""
    if isinstance(source, Mapping):
        where = "the gene sets"
        members = [(str(name), str(gene)) for name, genes in source.items() for gene in genes]
    else:
        where, first = str(source), text.head(source)
        members = _eggnog_members(source, first) if is_eggnog(first) else _gmt_members(source)
    if not members:
        raise InputError(
            f"No gene set is in {where}. A GMT line holds a name, a description and genes, between tabs."
        )
    table = pd.DataFrame(members, columns=["set", "gene"], dtype=object)
    table["row"], genes = pd.factorize(table.pop("gene"))
    return NameTable("", header_fields(list(genes)), where), table


def _gmt_members(path: text.PathLike) -> list[tuple[str, str]]:
    with text.open_text(path) as handle:
        rows = ([cell.strip().strip('"') for cell in line.split("\t")] for line in handle)
        return [(cells[0], gene) for cells in rows for gene in cells[2:] if gene]


def _eggnog_members(path: text.PathLike, first: list[str]) -> list[tuple[str, str]]:
    header = next((line.split("\t") for line in first if line.startswith("#query")), [])
    # Before version 2.1 the COG category was the last column but one, and not always named.
    cog = next((place for place, name in enumerate(header) if name.startswith("COG")), -2)
    members = []
    for cells in read_eggnog_rows(path):
        categories = re.findall("[A-Z]", cells[cog]) if abs(cog) < len(cells) else []
        names = _GO_TERM.findall("\t".join(cells)) + [f"COG:{letter}" for letter in categories]
        members += [(name, cells[0]) for name in names]
    return members
