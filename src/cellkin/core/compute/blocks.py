"""Expression as blocks of rows, so that no step needs a whole atlas in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array, vstack

from cellkin.core.compute.matrices import Array, multiply, plain, with_values
from cellkin.core.compute.threads import map_threads, thread_count

type Block = tuple[slice, csr_array]

VALUES_PER_PASS = 150_000_000
BLOCKS_AT_ONCE = 4  # more would wait for the disk, and take memory


class Rows(Protocol):
    """Cells by genes, readable any number of times as float32 blocks in order."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def blocks(self) -> Iterator[Block]: ...


@dataclass(frozen=True)
class InMemory:
    """A matrix as `Rows`, in one block."""

    matrix: csr_array

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def blocks(self) -> Iterator[Block]:
        yield slice(0, self.shape[0]), self.matrix


def map_blocks[Result](
    function: Callable[[slice, csr_array], Result], blocks: Iterable[Block]
) -> Iterator[Result]:
    """Apply `function` to the blocks in their order, a few of them side by side."""
    waiting = iter(blocks)
    while some := list(islice(waiting, min(thread_count(), BLOCKS_AT_ONCE))):
        yield from map_threads(lambda block: function(*block), some)


def take(source: Rows, rows: Array) -> csr_array:
    """Gather the rows with these ascending numbers into memory."""
    return take_from(source.blocks(), rows)


def take_from(blocks: Iterable[Block], rows: Array) -> csr_array:
    pieces = []
    for span, block in blocks:
        inside = rows[slice(*np.searchsorted(rows, [span.start, span.stop]))] - span.start
        pieces.append(block if len(inside) == block.shape[0] else block[inside])
    return pieces[0] if len(pieces) == 1 else vstack(pieces, format="csr")


def multiply_blocks(source: Rows, matrix: Array, above: float = 0) -> Array:
    """Every cell's values `above` a floor, times a dense matrix with a row for each gene."""
    matrix = plain(matrix, np.float32)

    def product(_: slice, block: csr_array) -> Array:
        return multiply(with_values(block, block.data * (block.data > above)), matrix)

    return np.vstack(list(map_blocks(product, source.blocks())))


def gene_ranges(source: Rows) -> Iterator[csr_array]:
    """All cells, for as many consecutive genes at a time as fit in bounded memory."""
    sizes = np.zeros(source.shape[1], np.int64)
    held: list[csr_array] = []
    for _, block in source.blocks():
        sizes += np.bincount(block.indices, minlength=len(sizes))
        held = [*held, block] if sizes.sum() <= VALUES_PER_PASS else []
    if held:
        whole, held = vstack(held, format="csr"), []
        yield whole
        return
    passes = np.cumsum(sizes) // VALUES_PER_PASS
    for number in np.unique(passes):
        genes = slice(*np.searchsorted(passes, [number, number + 1]).tolist())
        yield vstack([block[:, genes] for _, block in source.blocks()], format="csr")
