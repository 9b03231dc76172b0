"""Gene sets: GMT and GMX files, GO annotations, tables of sets and genes, and eggNOG-mapper's."""

import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest

import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats import eggnog
from cellkin.homology.formats.links import NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.io.tables import text

type GeneSets = text.PathLike | Mapping[str, Iterable[str]]
Member = tuple[str, str, bool]  # a set, a gene, and whether that may be the set's description
_GO_TERM = re.compile(r"GO:\d{7}")
_SET = re.compile(r"gs_name|(gene_?)?set(_?name)?|term|pathway|ont|go(_?id)?|source", re.I)
_GENE = re.compile(
    r"(gene_?)?symbol|genes?(_?(name|id))?|target|ensembl_gene|(entrez|ncbi)_gene", re.I
)


def read_gene_sets(source: GeneSets) -> tuple[NameTable, pd.DataFrame]:
    """The genes' names, and each membership: its `set`, the gene's `entry`, and if it is `unsure`."""
    where = "the gene sets" if isinstance(source, Mapping) else str(source)
    if isinstance(source, Mapping):
        members = [(str(name), str(gene), False) for name in source for gene in source[name]]
    else:
        members = _file_members(source)
    if not members:
        raise InputError(
            f"No gene set is in {where}. A GMT line holds a name, a description and genes, between tabs."
        )
    table = pd.DataFrame(members, columns=["set", "gene", "unsure"])
    table["entry"], genes = pd.factorize(table.pop("gene"))
    return NameTable("", header_fields(list(genes)), where), table


def _file_members(path: text.PathLike) -> list[Member]:
    if eggnog.is_eggnog(first := text.head(path)):
        return _eggnog_members(path, first)
    with text.open_text(path) as handle:
        rows = [row for line in handle if line[0] not in "!#" and any(row := _cells(line))]
    if not rows:
        return []
    if len(rows[0]) >= 15 and _GO_TERM.fullmatch(rows[0][4]):  # GAF
        annotated = (row for row in rows if len(row) > 4 and "NOT" not in row[3].split("|"))
        return [(row[4], f"{row[2]} object_id={row[1]}", False) for row in annotated]
    sets, genes = (
        [n for n, t in enumerate(rows[0]) if kind.fullmatch(t)] for kind in (_SET, _GENE)
    )
    if sets and genes and min(map(len, rows)) > max(sets[0], genes[0]):
        return [(row[sets[0]], gene, False) for row in rows[1:] for gene in _genes(row[genes[0]])]
    if ".gmx" in str(path).lower():
        rows = [list(column) for column in zip_longest(*rows, fillvalue="")]
    elif max(map(len, rows)) > 2 and 2 * len({row[0] for row in rows}) < len(rows):
        raise InputError(
            f"{path} is not a GMT file, as its first column repeats. If it has a row for each gene "
            "of a set, call those two columns 'set' and 'gene'."
        )
    return [
        (row[0], gene, place == 0 and len(row) > 2)
        for row in rows
        for place, cell in enumerate(row[1:])
        for gene in ([cell] if place == 0 and len(row) > 2 else _genes(cell))
        if gene
    ]


def _cells(line: str) -> list[str]:
    delimiter = next((mark for mark in text.DELIMITERS if mark in line), " ")
    return [cell.strip('"') for cell in text.split_line(line.rstrip("\n"), delimiter)]


def _genes(cell: str) -> list[str]:
    return re.findall(r"[^\s,;]+", cell)


def _eggnog_members(path: text.PathLike, first: list[str]) -> list[Member]:
    header = next((line.split("\t") for line in first if "query" in line[:6]), [])
    members = []
    for cells in eggnog.read_rows(path):
        # Since version 2.1 the groups are the fifth column, and the COG category the seventh.
        usual = 6 if "@" in "".join(cells[4:5]) else -2
        cog = next((place for place, name in enumerate(header) if name.startswith("COG")), usual)
        category = cells[cog] if abs(cog) < len(cells) else ""
        letters = re.findall("[A-Z]", category) if re.fullmatch("[A-Z, ]+", category) else []
        names = _GO_TERM.findall("\t".join(cells)) + [f"COG:{letter}" for letter in letters]
        members += [(name, cells[0], False) for name in names]
    return members
