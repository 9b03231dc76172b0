"""An atlas's values as blocks of rows: first as clean counts, and then log-normalised."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas.normalize import log_normalize
from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import Block, map_blocks
from cellkin.core.compute.threads import ranges
from cellkin.errors import InputError
from cellkin.io.atlas import values
from cellkin.io.atlas.rows import read_rows
from cellkin.progress import tracked

MIN_CELLS = 10  # fewer have no neighbours to pool
CELLS_PER_BLOCK = 2048
MAX_DENSE_BLOCK = 50_000_000  # values
MAX_CACHED = 50_000_000  # stored values: an atlas up to this size is read only once
# An empty droplet has under 100 counts, and under a twentieth of those of the deepest cells.
MAX_AMBIENT, AMBIENT_SHARE, MAX_NEARLY_EMPTY = 100, 0.05, 0.4


class Counts:
    """The chosen cells' counts as blocks of rows, with logs undone and repeated genes summed."""

    def __init__(
        self, choice: values.Choice, keep: np.ndarray, genes: np.ndarray, n_genes: int, who: str
    ) -> None:
        """`genes` has each column's gene, or -1 for one that is left out."""
        self.choice, self.keep, self.genes, self.who = choice, keep, genes, who
        self.shape = int(keep.sum()), n_genes
        self.step, self.is_filtered = CELLS_PER_BLOCK, False
        if getattr(choice.slot.matrix, "format", "dense") == "dense":
            self.step = max(1, min(self.step, MAX_DENSE_BLOCK // len(genes)))

    def as_genes(self, places: np.ndarray, n_genes: int) -> Counts:
        """The same counts, with each gene moved to its place in another list, or left out at -1."""
        return Counts(self.choice, self.keep, places[self.genes], n_genes, self.who)

    def with_at_least(self, total: int) -> Counts:
        """Only the cells with this many counts. It reads them all to find those."""
        keep = self.keep.copy()
        keep[keep] = (
            np.concatenate([[], *(block.sum(axis=1) for _, block in self.blocks())]) >= total
        )
        filtered = Counts(self.choice, keep, self.genes, self.shape[1], self.who)
        filtered.is_filtered = True
        return filtered

    def blocks(self) -> Iterator[Block]:
        done = 0
        spans = ranges(len(self.keep), self.step)
        for span in tracked(spans, f"Reading {self.who}", len(spans)):
            if (keep := self.keep[span]).any():
                block = self._clean(span, keep)
                yield slice(done, done := done + block.shape[0]), block

    def _clean(self, span: slice, keep: np.ndarray) -> csr_array:
        block = read_rows(self.choice.slot.matrix, span)
        if not keep.all():
            block = block[keep]
        if problem := values.fault(block.data):
            raise InputError(
                f"{self.who} has {problem.value} in {self.choice.name}, among cells {span.start + 1} "
                f"to {span.stop}. Give the raw counts, or name their slot with --layer."
            )
        block = values.as_counts(block, self.choice)
        if not np.array_equal(self.genes, np.arange(self.shape[1])):
            block = matrices.keep_entries(block, self.genes[block.indices] >= 0)
            merged = block.data, self.genes[block.indices].astype(np.int32), block.indptr
            block = csr_array(merged, shape=(block.shape[0], self.shape[1]))
            block.sum_duplicates()
        return block


class Expression:
    """Log-normalised blocks of rows. Making it reads the counts once, which checks every value."""

    def __init__(self, counts: Counts, total: float | None = None) -> None:
        """Cells are scaled to `total`, or else to their own median."""
        self.counts, self.shape = counts, counts.shape
        self.depths = np.zeros(self.shape[0])
        self.gene_totals = np.zeros(self.shape[1])
        self.row_sizes = np.zeros(self.shape[0], np.int64)
        held: list[Block] = []
        n_values = 0
        digests = hashlib.sha256(), hashlib.sha256()  # apart, so that block size does not matter
        for span, block in counts.blocks():
            self.depths[span] = matrices.row_moments(block)[0]
            self.gene_totals += np.ones(block.shape[0], np.float32) @ block
            self.row_sizes[span] = np.diff(block.indptr)
            for digest, part in zip(digests, matrices.parts(block)[1:], strict=True):
                digest.update(part.data)
            n_values += block.nnz
            held = [*held, (span, block)] if n_values <= MAX_CACHED else []
        parts = (digests[0].digest(), digests[1].digest(), self.row_sizes.tobytes())
        self.checksum = hashlib.sha256(b"".join(parts)).hexdigest()
        self.filled = np.flatnonzero(self.depths)
        if total is None and len(self.filled) < MIN_CELLS:
            raise InputError(
                f"{counts.who} has {len(self.filled)} cells with any counts; at least {MIN_CELLS} "
                "are needed."
            )
        if total is None and not counts.is_filtered:
            _check_filtered(self.depths[self.filled], counts.who)
        self.total = total or float(np.median(self.depths[self.filled]))
        for place, block in enumerate(self._normalized(held)):  # frees each block of counts
            held[place] = block
        self._held = held

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": []}  # a worker reads the atlas itself

    def blocks(self) -> Iterator[Block]:
        yield from self._held or self._normalized(self.counts.blocks())

    def _normalized(self, blocks: Iterable[Block]) -> Iterator[Block]:
        return map_blocks(lambda span, block: (span, log_normalize(block, self.total)), blocks)


def _check_filtered(depths: np.ndarray, who: str) -> None:
    """Empty droplets would set the scale, fill the sample and be everyone's neighbours."""
    bar = min(MAX_AMBIENT, AMBIENT_SHARE * np.sort(depths)[-MIN_CELLS])
    if (n_empty := np.sum(depths < bar)) > MAX_NEARLY_EMPTY * len(depths):
        raise InputError(
            f"{who} seems to hold unfiltered barcodes: {n_empty:,} of the {len(depths):,} with any "
            f"counts have under {bar:.0f}. Give the filtered matrix, or filter with --min-counts "
            "500 or the like. If these are real cells, give --min-counts 0."
        )
