"""Tables that translate ids to genes: two or more columns, GTF or GFF3."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import unquote

import pandas as pd

from cellkin import account
from cellkin.errors import InputError
from cellkin.homology.formats.links import NameTable
from cellkin.homology.ids.headers import record_fields
from cellkin.io.tables import text
from cellkin.options import listed

type GeneMap = text.PathLike | pd.DataFrame | Mapping[str, str] | Iterable[tuple[str, str]]

_FEATURE = re.compile(r"(?:[^\t]*\t){3}\d+\t\d+\t(?:[^\t]*\t){3}(.*)")
GENE_KEYS = ("gene_id", "gene_name", "gene", "locus_tag")
PRODUCT_KEYS = ("transcript_id", "protein_id")
MAX_DEPTH = 4  # CDS, transcript, gene, and one to spare


def read_gene_maps(given: GeneMap | Sequence[GeneMap], species: str) -> list[NameTable]:
    """Read one map, or a list of files or tables."""
    several = isinstance(given, list | tuple) and not any(
        isinstance(one, list | tuple) for one in given
    )
    tables: list[NameTable] = []
    for source in listed(given) if several else [given]:
        name = (
            str(source) if isinstance(source, str | os.PathLike) else f"gene map {len(tables) + 1}"
        )
        tables.append(NameTable(species, read_gene_map(source), name))
        account.note(name, "records", len(tables[-1].names), {})
    return tables


def read_gene_map(source: GeneMap) -> pd.DataFrame:
    """A row for each thing that has names, and a column for each kind of name."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = pd.DataFrame(list(source.items() if hasattr(source, "items") else source))
    if isinstance(source, pd.DataFrame):
        table = source if isinstance(source.index, pd.RangeIndex) else source.reset_index()
        return table.astype(object).fillna("").astype(str).rename(columns=str)
    first = text.head(source)
    if first[0].startswith("##gff") or any(map(_FEATURE.match, first)):
        return _read_annotation(source)
    cells = text.read_cells(source)
    cells = cells.mask(cells.isin(["-", "NA", "#N/A"]), "")
    return cells.set_axis([f"column {number + 1}" for number in range(cells.shape[1])], axis=1)


def _read_annotation(path: text.PathLike) -> pd.DataFrame:
    records: dict[tuple[str, ...], None] = {}
    keys = ("ID", "Parent", "Name", "Alias", *PRODUCT_KEYS, *GENE_KEYS)
    with text.open_text(path) as handle:
        for line in handle:
            if line.startswith("##FASTA"):
                break
            if (feature := _FEATURE.match(line)) and not ("\texon\t" in line and "Parent=" in line):
                found = record_fields(feature[1])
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
    table = table.drop(columns="Parent").assign(**own, **names)
    # Ensembl and NCBI put the kind of feature in front of its id.
    return table.replace(r"^(gene|transcript|CDS|rna|cds)[:-]", "", regex=True)
