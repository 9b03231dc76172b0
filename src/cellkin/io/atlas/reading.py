"""An atlas in the one clean form that the rest of the code sees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from cellkin.errors import InputError, examples, unknown
from cellkin.io.atlas import formats, values
from cellkin.io.atlas.counts import MIN_CELLS, Counts, Expression
from cellkin.io.tables import annotations, text
from cellkin.progress import log

GENE_AXES = ("rows", "columns")


@dataclass(frozen=True)
class AtlasOptions:
    """What the user said about one atlas."""

    layer: str | None = None
    values: str | None = None
    obs: text.PathLike | pd.DataFrame | None = None
    subset: str | Sequence[str] | None = None
    genes_in: str | None = None
    min_cells: int = MIN_CELLS


@dataclass(frozen=True)
class Atlas:
    """Cells, genes with unique names, and their expression."""

    who: str  # how messages name it
    obs: pd.DataFrame
    var: pd.DataFrame
    counts: Counts
    obsm: Mapping[str, Callable[[], Any]]

    @property
    def expression(self) -> Expression:
        """Reads all the counts on first use."""
        # cached_property would make atlases wait for each other in Python 3.11.
        if "_expression" not in vars(self):
            vars(self)["_expression"] = Expression(self.counts)
        return vars(self)["_expression"]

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
    stored = formats.open_atlas(source)
    if stored.either_way and _genes_in_rows(stored, who, options.genes_in, count_genes):
        stored = stored.transposed()
    obs = stored.obs.set_axis(stored.obs.index.astype(str))
    if options.obs is not None:
        obs = annotations.join_table(obs, options.obs, who)
    filters = [options.subset] if isinstance(options.subset, str) else list(options.subset or ())
    keep = annotations.subset_rows(obs, filters, who)
    if keep.sum() < options.min_cells:
        after = " after --subset" if options.subset else ""
        raise InputError(
            f"{who} has {keep.sum()} cells{after}; at least {options.min_cells} are needed."
        )
    choice = values.choose_slot(stored.slots, options.layer, options.values, who)
    var = _named(choice.slot.var)
    counts = Counts(choice, keep, pd.factorize(var.index)[0], var.index.nunique(), who)
    log.info(
        "%s: %d cells, %d genes, %s from %s", who, *counts.shape, choice.kind.value, choice.name
    )
    return Atlas(who, obs[keep], var[~var.index.duplicated()], counts, stored.obsm)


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
    if max(in_rows, in_columns) <= 2 * min(in_rows, in_columns):
        raise InputError(
            f"Cannot tell whether the genes of {who} are its rows ({examples(rows)}) or its columns "
            f"({examples(columns)}). Say which with --genes-in rows or --genes-in columns."
        )
    return in_rows > in_columns
