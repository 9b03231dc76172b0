"""An atlas in the one clean form that the rest of the code sees."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin.core import matrices
from cellkin.core.expression import Block, log_normalize
from cellkin.core.threads import ranges
from cellkin.errors import InputError, examples, unknown
from cellkin.io import annotations, formats, text, values
from cellkin.progress import log

MIN_CELLS = 10
CELLS_PER_BLOCK = 2048
MAX_DENSE_BLOCK = 50_000_000  # values
MAX_CACHED = 30_000_000  # stored values: an atlas up to this size is read only once
GENE_AXES = ("rows", "columns")


@dataclass(frozen=True)
class AtlasOptions:
    """What the user said about one atlas."""

    layer: str | None = None
    values: str | None = None
    obs: text.PathLike | pd.DataFrame | None = None
    subset: list[str] = field(default_factory=list)
    genes_in: str | None = None


class Counts:
    """The chosen cells' counts as blocks of rows, with logs undone and repeated genes summed."""

    def __init__(
        self, choice: values.Choice, keep: np.ndarray, genes: np.ndarray, who: str
    ) -> None:
        self.choice, self.keep, self.genes, self.who = choice, keep, genes, who
        self.shape = int(keep.sum()), int(genes.max()) + 1
        dense_step = max(1, MAX_DENSE_BLOCK // len(genes))
        self.step = min(
            CELLS_PER_BLOCK,
            CELLS_PER_BLOCK if hasattr(choice.slot.matrix, "format") else dense_step,
        )

    def blocks(self) -> Iterator[Block]:
        done = 0
        for span in ranges(len(self.keep), self.step):
            if (keep := self.keep[span]).any():
                block = self._clean(span, keep)
                yield slice(done, done := done + block.shape[0]), block

    def _clean(self, span: slice, keep: np.ndarray) -> csr_array:
        block = formats.read_rows(self.choice.slot.matrix, span)
        if not keep.all():
            block = block[keep]
        if problem := values.fault(block.data):
            raise InputError(
                f"{self.who} has {problem.value} in {self.choice.name}, among cells {span.start + 1} "
                f"to {span.stop}. Give the raw counts, or name their slot with --layer."
            )
        block = values.as_counts(block, self.choice)
        if self.shape[1] < len(self.genes):
            merged = block.data, self.genes[block.indices].astype(np.int32), block.indptr
            block = csr_array(merged, shape=(block.shape[0], self.shape[1]))
            block.sum_duplicates()
        return block


class Expression:
    """Log-normalised blocks of rows. Making it reads the counts once, which checks every value."""

    def __init__(self, counts: Counts) -> None:
        self.counts, self.shape = counts, counts.shape
        self.depths = np.zeros(self.shape[0])
        self.gene_totals = np.zeros(self.shape[1])
        self.row_sizes = np.zeros(self.shape[0], np.int64)
        held: list[Block] = []
        n_values = 0
        digests = hashlib.sha256(), hashlib.sha256()  # apart, so that block size does not matter
        for span, block in counts.blocks():
            self.depths[span] = matrices.reduce_rows(np.add, block, np.float64)
            self.gene_totals += np.ones(block.shape[0], np.float32) @ block
            self.row_sizes[span] = np.diff(block.indptr)
            for digest, part in zip(digests, matrices.parts(block)[1:], strict=True):
                digest.update(part.data)
            n_values += block.nnz
            held = [*held, (span, block)] if n_values <= MAX_CACHED else []
        parts = (digests[0].digest(), digests[1].digest(), self.row_sizes.tobytes())
        self.checksum = hashlib.sha256(b"".join(parts)).hexdigest()
        self.filled = np.flatnonzero(self.depths)
        if len(self.filled) < MIN_CELLS:
            raise InputError(
                f"{counts.who} has {len(self.filled)} cells with any counts; at least {MIN_CELLS} "
                "are needed."
            )
        self.total = float(np.median(self.depths[self.filled]))
        self._held = [(span, log_normalize(block, self.total)) for span, block in held]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": []}  # a worker reads the atlas itself

    def blocks(self) -> Iterator[Block]:
        yield from self._held or (
            (span, log_normalize(block, self.total)) for span, block in self.counts.blocks()
        )


@dataclass(frozen=True)
class Atlas:
    """Cells, genes with unique names, and their expression."""

    who: str  # how messages name it
    obs: pd.DataFrame
    var: pd.DataFrame
    counts: Counts
    obsm: Mapping[str, Any]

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
        found = formats.read_array(self.obsm[key])[self.counts.keep]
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
    keep = annotations.subset_rows(obs, options.subset, who)
    if keep.sum() < MIN_CELLS:
        after = " after --subset" if options.subset else ""
        raise InputError(f"{who} has {keep.sum()} cells{after}; at least {MIN_CELLS} are needed.")
    choice = values.choose_slot(stored.slots, options.layer, options.values, who)
    var = _named(choice.slot.var)
    counts = Counts(choice, keep, pd.factorize(var.index)[0], who)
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
