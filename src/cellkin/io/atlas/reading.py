"""An atlas in the one clean form that the rest of the code sees."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from cellkin import account
from cellkin.errors import InputError, examples, unknown
from cellkin.io.atlas import formats, values
from cellkin.io.atlas.counts import MIN_CELLS, Counts, Expression
from cellkin.io.tables import annotations
from cellkin.options import check_count, listed
from cellkin.progress import log

GENE_AXES = ("rows", "columns")


@dataclass(frozen=True)
class AtlasOptions:
    """What the user said about one atlas."""

    layer: str | None = None
    values: str | None = None
    obs: annotations.Tables | None = None
    subset: str | Sequence[str] | None = None
    genes_in: str | None = None
    min_counts: int | None = None
    min_cells: int = MIN_CELLS


@dataclass(frozen=True)
class Atlas:
    """Cells, genes with unique names, and their expression."""

    who: str  # how messages name it
    obs: pd.DataFrame
    var: pd.DataFrame
    counts: Counts
    obsm: Mapping[str, Callable[[], Any]]

    @cached_property
    def expression(self) -> Expression:
        """Reads all the counts on first use."""
        return Expression(self.counts)

    def embedding(self, key: str) -> np.ndarray:
        """An entry of `obsm` that the user named."""
        if key not in self.obsm:
            raise unknown("embedding", key, self.obsm, f"the obsm of {self.who}")
        stored = self.obsm[key]()
        found = np.asarray(stored.toarray() if issparse(stored) else stored)[self.counts.keep]
        if found.ndim != 2 or found.dtype.kind not in "iuf" or not np.isfinite(found).all():
            raise InputError(
                f"The embedding {key!r} of {self.who} must be a table of finite numbers."
            )
        return found.astype(np.float32)

    def gene_names(self) -> pd.DataFrame:
        """Every column that may hold the genes' ids, `var_names` first."""
        return name_columns(self.var)


def name_columns(var: pd.DataFrame) -> pd.DataFrame:
    """A table of genes cut down to its index and those columns that tell genes apart."""
    names = {"var_names": var.index.astype(str).to_numpy(object)}
    for label, column in var.items():
        numeric = pd.api.types.is_numeric_dtype(column)
        wanted = not numeric or (column.dtype.kind in "iu" and "entrez" in str(label).lower())
        if wanted and column.nunique() > len(var) / 4:
            names[str(label)] = column.astype(object).fillna("").astype(str).to_numpy(object)
    return pd.DataFrame(names, dtype=object)


def read_atlas(
    source: formats.Source,
    who: str,
    options: AtlasOptions,
    count_genes: Callable[[pd.Index], int] = lambda names: 0,
) -> Atlas:
    """Open and check an atlas. `count_genes` tells a text table's genes from its cells."""
    check_count(options.min_counts, "--min-counts", 0)
    stored = formats.open_atlas(source)
    if stored.either_way and _genes_in_rows(stored, who, options.genes_in, count_genes):
        stored = stored.transposed()
    obs = stored.obs.set_axis(stored.obs.index.astype(str))
    obs = annotations.join_tables(obs, options.obs, who)
    keep = annotations.subset_rows(obs, listed(options.subset), who)
    choice = values.choose_slot(stored, options.layer, options.values, who)
    var = _named(choice.slot.var)
    counts = Counts(choice, keep, pd.factorize(var.index)[0], var.index.nunique(), who)
    left_out = {"outside --subset": (~keep).sum()}
    if options.min_counts is not None:
        counts = counts.with_at_least(options.min_counts)
        left_out[f"with under {options.min_counts} counts"] = keep.sum() - counts.shape[0]
    if counts.shape[0] < options.min_cells:
        after = " after filtering" if any(left_out.values()) else ""
        raise InputError(
            f"{who} has {counts.shape[0]} cells{after}; at least {options.min_cells} are needed."
        )
    name = str(source) if isinstance(source, str | os.PathLike) else who
    others = [slot for slot in stored.slots if slot != choice.name]
    log.info(
        "%s: %d cells, %d genes, %s from %s", who, *counts.shape, choice.kind.value, choice.name
    )
    account.note(name, "cells", len(obs), left_out)
    account.note(
        name, "genes", len(var), {"added to a gene of the same name": len(var) - counts.shape[1]}
    )
    account.note(
        name,
        "matrices",
        len(stored.slots),
        {f"passed over for {choice.name} ({examples(others, 9)})": len(others)},
    )
    return Atlas(who, obs[counts.keep], var[~var.index.duplicated()], counts, stored.obsm)


def _named(var: pd.DataFrame) -> pd.DataFrame:
    # SeuratDisk leaves the names of .raw in a column.
    if "_index" in var:
        var = var.set_index("_index")
    return var.set_axis(pd.Index([str(name) for name in var.index], dtype=object))


def _genes_in_rows(
    stored: formats.Stored, who: str, said: str | None, count_genes: Callable[[pd.Index], int]
) -> bool:
    if said is not None:
        if said not in GENE_AXES:
            raise unknown("value of --genes-in", said, GENE_AXES)
        return said == "rows"
    rows, columns = stored.obs.index, stored.slots["X"].var.index
    in_rows, in_columns = count_genes(rows), count_genes(columns)
    if not (in_rows or in_columns):  # without homology, barcodes can still tell
        in_columns, in_rows = (names.str.contains("[ACGT]{8}").sum() for names in (rows, columns))
    if max(in_rows, in_columns) <= 2 * min(in_rows, in_columns):
        raise InputError(
            f"Cannot tell whether the genes of {who} are its rows ({examples(rows)}) or its columns "
            f"({examples(columns)}). Say which with --genes-in rows or --genes-in columns."
        )
    return in_rows > in_columns
