"""eggNOG-mapper's annotations: a file for each species, with each sequence's group at every level."""

import re
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from cellkin.errors import InputError, unknown
from cellkin.homology.formats.links import Column, Links, NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.io.tables import text
from cellkin.progress import log

_GROUP = re.compile(r"([^,@\s]+)@([^,]+)")
_LEVEL = re.compile(r"[^,@\s]+@(\w*NOG|\d+)\b")
_CLADE = re.compile(r"\|[A-Za-z]+-\d+!?$")  # version 3 has FAMILY@TAXON|CLADE for GROUP@TAXON|NAME


@dataclass(frozen=True)
class Annotations:
    names: NameTable
    groups: pd.DataFrame  # `entry`, `group` and `level`


def is_eggnog(first: list[str]) -> bool:
    return any(
        line.startswith(("#query\t", "#query_name\t", "# emapper", "## emapper"))
        or any(map(_LEVEL.match, line.split("\t")[4:]))
        for line in first
    )


def read_rows(path: text.PathLike) -> list[list[str]]:
    """The cells of each annotated sequence."""
    with text.open_text(path) as handle:
        lines = (line.rstrip("\n") for line in handle)
        rows = [line.split("\t") for line in lines if line.strip() and not line.startswith("#")]
    if not rows:
        raise InputError(f"{path} holds no annotations.")
    return rows


def read_eggnog(path: Path) -> Annotations:
    """One species' annotations. The column of groups has moved between versions, so it is sought."""
    rows = read_rows(path)
    found = [
        (number, f"{family}@{level}", _CLADE.sub("", level))
        for number, cells in enumerate(rows)
        for family, level in _GROUP.findall(next(filter(_GROUP.match, cells[1:]), ""))
    ]
    names = NameTable(path.name.split(".")[0], header_fields([row[0] for row in rows]), str(path))
    return Annotations(names, pd.DataFrame(found, columns=["entry", "group", "level"]))


def link_annotations(files: list[Annotations], level: str | None) -> list[Links]:
    """Link every two files by the groups of one level."""
    if len(files) == 1:
        raise InputError(
            f"{files[0].names.source} is the eggNOG annotation of one species. Give --homology "
            "once for each species' file."
        )
    if len({one.names.label for one in files}) < len(files):
        files = [replace(one, names=replace(one.names, label=one.names.source)) for one in files]
    return [_link(pair, level) for pair in combinations(files, 2)]


def _link(pair: tuple[Annotations, Annotations], level: str | None) -> Links:
    """The level is the one asked for, or that with the most groups in common."""
    source = " and ".join(one.names.source for one in pair)
    first, second = (one.groups[["group", "level"]].drop_duplicates() for one in pair)
    common = first.merge(second)
    sizes = common["level"].value_counts().sort_index()
    # eggNOG-mapper 2 writes a level as `33208|Metazoa`, and either half names it.
    names = {name.lower(): full for full in sizes.index for name in (full, *full.split("|"))}
    if level is not None and names and str(level).lower() not in names:
        raise unknown("eggNOG level", level, names, f"both {source}")
    chosen = sizes.idxmax() if level is None and names else names.get(str(level).lower())
    groups = pd.Index(common["group"][common["level"] == chosen])
    log.info("%s: %d groups in common at the level %s", source, len(groups), chosen)
    columns = []
    for one in pair:
        rows = groups.get_indexer(one.groups["group"])
        entries = one.groups["entry"].to_numpy(int)[rows >= 0]
        columns.append(Column(one.names.label, one.names, rows[rows >= 0], entries))
    return Links(source, columns, pd.DataFrame({"bit_score": np.full(len(groups), np.nan)}))
