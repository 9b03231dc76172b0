"""Tables that put genes in groups: OrthoFinder, MGI and eggNOG-mapper."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from cellkin.errors import InputError, unknown
from cellkin.homology.formats.links import Links, NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.io.tables import text
from cellkin.progress import log

MAX_PAIRS = 50_000_000
MGI_KEY, MGI_SPECIES = ("DB Class Key", "HomoloGene ID"), "Common Organism Name"
ORTHOFINDER_KEYS = ("Orthogroup", "HOG", "OG", "Gene Tree Parent Clade")
_EGGNOG_GROUP = re.compile(r"([^,@\s]+)@([^,]+)")


@dataclass(frozen=True)
class Members:
    """One species' entries, and the groups that they are in: `row`, `group` and perhaps `level`."""

    side: NameTable
    groups: pd.DataFrame


def link_groups(species: list[Members], level: str | None = None) -> list[Links]:
    """Link every two species. Pairs are listed only when asked for, as a file may hold many species."""
    return [
        Links(a.side, b.side, partial(_shared, a, b, level)) for a, b in combinations(species, 2)
    ]


def _shared(a: Members, b: Members, level: str | None) -> pd.DataFrame:
    first, second = a.groups, b.groups
    if "level" in first:
        first, second = _at_level(a, b, level)
    n_pairs = (first["group"].value_counts() * second["group"].value_counts()).sum()
    if n_pairs > MAX_PAIRS:
        raise InputError(
            f"The groups of {a.side.source} make {n_pairs:,.0f} gene pairs, and the limit is "
            f"{MAX_PAIRS:,}. Use narrower groups."
        )
    both = first.merge(second, on="group")
    return pd.DataFrame({"a": both["row_x"], "b": both["row_y"], "bit_score": np.nan})


def _at_level(a: Members, b: Members, level: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Keep one taxonomic level: the one asked for, or that with the most groups in common."""
    distinct = [members.groups[["group", "level"]].drop_duplicates() for members in (a, b)]
    common = distinct[0].merge(distinct[1])["level"].value_counts().sort_index()
    if common.empty:
        raise InputError(f"{a.side.source} and {b.side.source} have no eggNOG group in common.")
    # eggNOG-mapper 2 writes a level as `33208|Metazoa`, and either half names it.
    names = {name: full for full in common.index for name in (full, *full.split("|"))}
    folded = {name.lower(): full for name, full in names.items()}
    if level is not None and str(level).lower() not in folded:
        raise unknown("eggNOG level", level, names, f"both {a.side.source} and {b.side.source}")
    chosen = common.idxmax() if level is None else folded[str(level).lower()]
    log.info("eggNOG level %s: %d groups in common", chosen, common[chosen])
    return a.groups[a.groups["level"] == chosen], b.groups[b.groups["level"] == chosen]


def is_eggnog(first: list[str]) -> bool:
    return any(
        line.startswith(("#query\t", "#query_name\t", "# emapper", "## emapper"))
        or any(_EGGNOG_GROUP.match(cell) and "NOG" in cell for cell in line.split("\t")[4:])
        for line in first
    )


def read_eggnog_rows(path: text.PathLike) -> list[list[str]]:
    """The cells of each annotated sequence."""
    with text.open_text(path) as handle:
        lines = (line.rstrip("\n") for line in handle)
        rows = [line.split("\t") for line in lines if line.strip() and not line.startswith("#")]
    if not rows:
        raise InputError(f"{path} holds no annotations.")
    return rows


def read_eggnog(path: Path) -> Members:
    """One species' annotations. The column of groups has moved between versions, so it is sought."""
    rows = read_eggnog_rows(path)
    found = [
        (number, *group)
        for number, cells in enumerate(rows)
        for group in _EGGNOG_GROUP.findall(
            next((c for c in cells[1:] if _EGGNOG_GROUP.match(c)), "")
        )
    ]
    side = NameTable(
        path.name.split(".")[0], header_fields([cells[0] for cells in rows]), str(path)
    )
    return Members(side, pd.DataFrame(found, columns=["row", "group", "level"]))


def orthofinder_members(table: pd.DataFrame, path: Path) -> list[Members]:
    """A row for each group, and a column of comma-separated genes for each species."""
    found = []
    for species in table.columns[1:].difference(ORTHOFINDER_KEYS, sort=False):
        genes = table[species].str.split(",").explode().str.strip()
        genes = genes[genes != ""]
        side = NameTable(species, header_fields(genes.to_list()), f"{path} ({species})")
        found.append(Members(side, pd.DataFrame({"row": range(len(genes)), "group": genes.index})))
    return found


def mgi_members(table: pd.DataFrame, path: Path) -> list[Members]:
    """A row for each gene, with its group's key and its species."""
    key = next(name for name in MGI_KEY if name in table)
    id_columns = [
        name for name in ("Symbol", "EntrezGene ID", "Mouse MGI ID", "HGNC ID") if name in table
    ]
    if not id_columns:
        raise InputError(f"{path} has MGI's groups, but no column 'Symbol'.")
    found = []
    for species, rows in table[table[key] != ""].groupby(MGI_SPECIES, sort=False):
        names = rows[id_columns].reset_index(drop=True)
        side = NameTable(str(species).split(",")[0], names, f"{path} ({species})")
        found.append(
            Members(side, pd.DataFrame({"row": range(len(rows)), "group": rows[key].to_numpy()}))
        )
    return found
