"""Tables that translate ids to genes: two or more columns, GTF or GFF3."""

import os
import re
from collections.abc import Iterable
from typing import TypeAlias
from urllib.parse import unquote

import pandas as pd

from cellkin.errors import InputError
from cellkin.io.tables import text

GeneMap: TypeAlias = text.PathLike | pd.DataFrame | Iterable[tuple[str, str]]

_FEATURE = re.compile(r"(?:[^\t]*\t){3}\d+\t\d+\t(?:[^\t]*\t){3}(.*)")
_GTF_ATTRIBUTE = re.compile(r'(\w+) "([^"]*)"')
_GFF_ATTRIBUTE = re.compile(r"(\w+)=([^;]*)")
GENE_KEYS = ("gene_id", "gene_name", "gene", "locus_tag")
PRODUCT_KEYS = ("transcript_id", "protein_id")
MAX_DEPTH = 4  # CDS, transcript, gene, and one to spare


def read_gene_map(source: GeneMap) -> pd.DataFrame:
    """A row for each thing that has names, and a column for each kind of name."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = pd.DataFrame(list(source))  # SAMap's `names`
    if isinstance(source, pd.DataFrame):
        table = source if isinstance(source.index, pd.RangeIndex) else source.reset_index()
        return table.astype(object).fillna("").astype(str).rename(columns=str)
    first = text.head(source)
    if first[0].startswith("##gff") or any(map(_FEATURE.match, first)):
        return _read_annotation(source)
    cells = text.read_cells(source)
    return cells.set_axis([f"column {number + 1}" for number in range(cells.shape[1])], axis=1)


def _read_annotation(path: text.PathLike) -> pd.DataFrame:
    records: dict[tuple[str, ...], None] = {}
    keys = ("ID", "Parent", "Name", *PRODUCT_KEYS, *GENE_KEYS)
    with text.open_text(path) as handle:
        for line in handle:
            if line.startswith("##FASTA"):
                break
            if (feature := _FEATURE.match(line)) and not ("\texon\t" in line and "Parent=" in line):
                found = dict(
                    _GTF_ATTRIBUTE.findall(feature[1]) or _GFF_ATTRIBUTE.findall(feature[1])
                )
                records[tuple(found.get(key, "") for key in keys)] = None
    table = pd.DataFrame(list(records), columns=keys, dtype=object).map(unquote)
    if table["ID"].any():
        table = _inherit_genes(table)
    # A row that names a protein comes first, as look-ups take the first row that fits.
    table = table.sort_values("protein_id", ascending=False, kind="stable")
    table = table.loc[:, (table != "").any()].reset_index(drop=True)
    if table.shape[1] < 2:
        raise InputError(f"{path} links no transcripts or proteins to genes.")
    return table


def _inherit_genes(table: pd.DataFrame) -> pd.DataFrame:
    """In GFF3 a feature's gene is its topmost ancestor."""
    parents = table["Parent"].str.split(",").str[0]
    features = table[table["ID"] != ""].drop_duplicates("ID").set_index("ID")
    parent_of = features["Parent"].str.split(",").str[0]
    top = parents.where(parents != "", table["ID"])
    for _ in range(MAX_DEPTH):
        above = top.map(parent_of).fillna("")
        top = above.where(above != "", top)
    inherited = {key: top.map(features[key]).fillna("") for key in GENE_KEYS}
    own = {key: table[key].where(table[key] != "", values) for key, values in inherited.items()}
    names = {"gene ID": top, "gene Name": top.map(features["Name"]).fillna("")}
    table = table.drop(columns=["Parent", "Name"]).assign(**own, **names)
    # Ensembl and NCBI put the kind of feature in front of its id.
    return table.replace(r"^(gene|transcript|CDS|rna|cds)[:-]", "", regex=True)
