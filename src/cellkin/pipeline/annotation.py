"""The result's tables of cells and genes, in types that h5ad stores and R reads."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique
from scipy.sparse import csr_matrix

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.io.store.result import stored_name
from cellkin.io.tables.annotations import as_labels
from cellkin.pipeline.inputs import Species

SYMBOL_COLUMNS = (
    "feature_name",
    "gene_symbols",
    "gene_symbol",
    "symbol",
    "gene_name",
    "gene_short_name",
)
_ACCESSION = re.compile(r".*\d{5}|LOC\d|TRINITY|comp\d+[_.-]c\d|MSTRG|dd[_.-]Smed")
_CLONE_NAME = re.compile(r".*Rik\d?$|Gm\d+$")


def _identity(names: Mapping[str, pd.Index], column: str) -> pd.DataFrame:
    """Each row's species and its name in the input, under an index that is unique."""
    sizes = [len(index) for index in names.values()]
    species = pd.Categorical.from_codes(
        np.repeat(range(len(names)), sizes), pd.Index(names, dtype=object)
    )
    own = np.concatenate([index.to_numpy(object) for index in names.values()])
    index = make_index_unique(pd.Index(np.asarray(species, object) + ":" + own, dtype=object))
    return pd.DataFrame({keys.SPECIES: species, column: pd.Series(own, index, dtype=object)}, index)


def numbered(codes: np.ndarray) -> pd.Categorical:
    """Clusters as labels. A code of -1 is a missing one."""
    numbers = pd.Index([str(number) for number in range(codes.max() + 1)], dtype=object)
    return pd.Categorical.from_codes(codes, numbers)


def cell_table(
    inputs: Mapping[str, pd.DataFrame],
    alignment: np.ndarray,
    clusters: pd.Categorical,
    totals: np.ndarray,
) -> pd.DataFrame:
    """`obs`: cellkin's own columns, then those of each species' input, merged by name."""
    tables = [_renamed(table) for table in inputs.values()]
    obs = _identity({name: table.index for name, table in inputs.items()}, keys.CELL)
    obs[keys.ALIGNMENT] = alignment.astype(np.float32)
    obs[keys.CLUSTER], obs[keys.TOTAL] = clusters, totals
    names = dict.fromkeys(name for table in tables for name in table)
    merged = {name: _merge([table.get(name) for table in tables], tables) for name in names}
    return pd.concat([obs, pd.DataFrame(merged, obs.index)], axis=1)


def _renamed(obs: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index([stored_name(name) for name in obs.columns], dtype=object)
    return obs.set_axis(make_index_unique(names), axis=1)


def _merge(
    columns: list[pd.Series | None], tables: list[pd.DataFrame]
) -> np.ndarray | pd.Categorical:
    """Numbers stay numbers, with NaN for gaps. Anything else becomes labels."""
    present = [column for column in columns if column is not None]
    filled = [
        pd.Series(np.nan, table.index) if column is None else column
        for column, table in zip(columns, tables, strict=True)
    ]
    kinds = {column.dtype.kind for column in present}
    complete = not any(column.hasnans for column in filled)
    if complete and (kinds == {"b"} or kinds <= set("iu")):
        return np.concatenate(
            [column.to_numpy(bool if kinds == {"b"} else np.int64) for column in filled]
        )
    if kinds <= set("iuf"):
        return np.concatenate([column.to_numpy(float, na_value=np.nan) for column in filled])
    labels = [as_labels(column) for column in filled]
    categories = pd.Index(_merge_orders([list(one.categories) for one in labels]), dtype=object)
    codes = np.concatenate([one.set_categories(categories).codes for one in labels])
    return pd.Categorical.from_codes(codes, categories, any(one.ordered for one in labels))


def _merge_orders(orders: list[list[str]]) -> list[str]:
    """One order that keeps each list's own, so that stages stay in sequence."""
    merged = orders[0]
    for order in orders[1:]:
        known, before = set(merged), {}
        waiting: list[str] = []
        for label in order:
            if label in known:
                before[label], waiting = waiting, []
            else:
                waiting.append(label)
        merged = [label for old in merged for label in (*before.get(old, ()), old)] + waiting
    return merged


def gene_table(
    species: Mapping[str, Species], weights: np.ndarray, homology: csr_matrix
) -> pd.DataFrame:
    """`var`: each gene's species, id, readable name and SAM weight."""
    var = _identity({name: one.atlas.var.index for name, one in species.items()}, keys.GENE)
    symbols = np.concatenate([_symbols(one.atlas.var) for one in species.values()])
    var[keys.SYMBOL] = pd.Series(_borrow_names(symbols, homology), var.index, dtype=object)
    var[keys.WEIGHT] = weights
    return var


def _symbols(var: pd.DataFrame) -> np.ndarray:
    ids = var.index.to_numpy(object)
    columns = {str(name).lower(): name for name in var}
    for name in SYMBOL_COLUMNS:
        if name in columns:
            symbols = var[columns[name]].astype(object).fillna("").astype(str).to_numpy(object)
            return np.where(symbols == "", ids, symbols)
    return ids


def _borrow_names(symbols: np.ndarray, homology: csr_matrix) -> np.ndarray:
    """Follow a bare accession with the name of its best named homolog: `LOC123 (~Ins1)`."""
    unnamed = np.array([bool(_ACCESSION.match(s)) and not _CLONE_NAME.match(s) for s in symbols])
    genes = matrices.entry_rows(homology)
    useful = np.flatnonzero(unnamed[genes] & ~unnamed[homology.indices])
    useful = useful[np.argsort(-homology.data[useful], kind="stable")]
    borrowers, first = np.unique(genes[useful], return_index=True)
    named = symbols.copy()
    named[borrowers] += " (~" + symbols[homology.indices[useful[first]]] + ")"
    return named
