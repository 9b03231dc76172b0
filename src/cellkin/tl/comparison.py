"""A result as every analysis sees it: species, their types, and the edges between them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, vstack

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import Block
from cellkin.core.compute.threads import ranges
from cellkin.errors import InputError, examples, unknown
from cellkin.homology.ids.catalog import Catalog
from cellkin.homology.sources import HomologyInputs
from cellkin.io.atlas.counts import CELLS_PER_BLOCK
from cellkin.io.atlas.rows import read_rows
from cellkin.io.store.result import Result, expression_matrix, open_result, stored_name
from cellkin.io.tables import annotations
from cellkin.options import PerSpecies, per_species
from cellkin.progress import log, tracked

type Labels = PerSpecies[str]


ROOM_FOR_MANY_ANALYSES = 100_000_000  # stored values, of 8 bytes each


def remembered[Function: Callable[..., Any]](function: Function) -> Function:
    """Work something out once for each `Comparison`, which is the function's first argument."""

    @wraps(function)
    def recall(comparison: Comparison, *arguments: Hashable) -> Any:
        if (function, arguments) not in comparison.memory:
            comparison.memory[function, arguments] = function(comparison, *arguments)
        return comparison.memory[function, arguments]

    return cast(Function, recall)


@dataclass(frozen=True, eq=False)
class Types:
    """One species' cells in the result, and their labels."""

    species: str
    cells: np.ndarray
    labels: pd.Categorical

    @property
    def names(self) -> np.ndarray:
        return self.labels.categories.to_numpy(object)

    def names_of(self, codes: np.ndarray) -> np.ndarray:
        """The labels that these codes stand for, with `None` for -1."""
        return np.append(self.names, np.array(None))[codes]

    def code(self, name: str) -> int:
        if name not in self.labels.categories:
            raise unknown("type", name, self.names, repr(self.species))
        return int(self.labels.categories.get_loc(name))

    @cached_property
    def membership(self) -> csr_array:
        """Cells by types; a cell without a label has an empty row."""
        codes = self.labels.codes.astype(np.int32)[:, None]
        return matrices.graph_of(
            np.maximum(codes, 0), (codes >= 0).astype(np.float32), len(self.names)
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.membership.indices, minlength=len(self.names))

    @cached_property
    def averaging(self) -> csr_array:
        """Types by cells: takes the mean over each type."""
        return matrices.normalize_rows(self.membership.T.tocsr())


class Comparison:
    """A checked result, with one set of labels."""

    def __init__(self, result: Result, labels: Labels = None) -> None:
        self.joint = open_result(result)
        self.memory: dict[object, Any] = {}
        self.room = 0  # for stored values of expression, which are then read only once
        self._held: dict[str, list[Block]] = {}
        self.run = self.joint.uns[keys.RUN]
        self.k = int(self.run["parameters"]["k"])
        present = set(self.joint.obs[keys.SPECIES])
        self.species = [str(name) for name in self.run["species"] if name in present]
        if strange := present.difference(self.species) or set(self.species) - set(
            self.joint.var[keys.SPECIES]
        ):
            raise InputError(
                f"The result was mapped for {examples(self.run['species'], 20)}, but {examples(strange)} "
                "has been renamed or has lost its genes since. Restore obs['species'] and var['species']."
            )
        asked = per_species(labels, [str(name) for name in self.run["species"]], "labels")
        stored = dict(zip(self.run["species"], self.run["labels"], strict=True))
        self.columns = {
            name: self.column(asked[name]) or str(stored[name]) for name in self.species
        }

    def column(self, name: str | None) -> str | None:
        """What a column that the user named is called in the result."""
        if name is None:
            return None
        # The name that was given to `align` still means the input's column, if that was renamed.
        renamed = stored_name(name)
        own = renamed in self.joint.obs and (
            name not in self.joint.obs or renamed in self.run["labels"]
        )
        annotations.column(self.joint.obs, renamed if own else name, "the result")
        return renamed if own else name

    @remembered
    def cells(self, species: str) -> np.ndarray:
        return np.flatnonzero(self.joint.obs[keys.SPECIES] == species)

    def batches(self, species: str) -> np.ndarray:
        """A code for each cell's batch, if `align` was given one. Otherwise each cell is its own."""
        columns = dict(zip(self.run["species"], self.run.get("batches", ()), strict=False))
        if columns.get(species, "") not in self.joint.obs:
            return np.arange(len(self.cells(species)))
        return pd.factorize(self.joint.obs[columns[species]].iloc[self.cells(species)])[0]

    def is_annotated(self, species: str) -> bool:
        return bool(self.joint.obs[self.columns[species]].iloc[self.cells(species)].notna().any())

    def _grouped(self, species: str, column: str) -> Types:
        cells = self.cells(species)
        return Types(
            species,
            cells,
            annotations.label_column(self.joint.obs[[column]].iloc[cells], column, "the result"),
        )

    @remembered
    def clusters(self, species: str) -> Types:
        return self._grouped(species, keys.CLUSTER)

    @cached_property
    def types(self) -> dict[str, Types]:
        """Each species' labels. One that has none in the column falls back on its clusters."""
        found = {name: self._grouped(name, column) for name, column in self.columns.items()}
        if not any(len(types.names) for types in found.values()):
            raise InputError(f"No cell has a label in {sorted(set(self.columns.values()))}.")
        for name in (name for name, types in found.items() if not len(types.names)):
            log.warning(
                "%r has no labels in %r, so its clusters serve as types", name, self.columns[name]
            )
        return {
            name: types if len(types.names) else self.clusters(name)
            for name, types in found.items()
        }

    def pairs(self) -> list[tuple[str, str]]:
        """The pairs of species that were aligned, in the species' order."""
        rounds = self.run["alignment"]
        aligned = set(zip(rounds["species_a"], rounds["species_b"], strict=True))
        if not (pairs := [(a, b) for a in self.species for b in self.species if (a, b) in aligned]):
            raise InputError(
                f"Only the cells of {examples(self.species, 20)} are left in this result, so no two "
                "aligned species remain to compare. Use the whole result."
            )
        return pairs

    def directions(self) -> list[tuple[str, str]]:
        """Each aligned pair both ways, by its first species."""
        aligned = set(map(frozenset, self.pairs()))
        return [(a, b) for a in self.species for b in self.species if frozenset((a, b)) in aligned]

    def edges(self, source: str, target: str, key: str = keys.STITCHED) -> csr_array:
        """The edges from the cells of one species to those of another."""
        return csr_array(self.joint.obsp[key][self.cells(source)][:, self.cells(target)])

    def alignment(self, source: str, target: str) -> np.ndarray:
        column = list(self.run["species"]).index(target)
        return np.asarray(self.joint.obsm[keys.ALIGNMENT])[self.cells(source), column]

    @remembered
    def cross_edges(self, source: str, target: str) -> csr_array:
        """Edges that sum to k times each cell's alignment, even if some of their ends were dropped."""
        shares = matrices.normalize_rows(self.edges(source, target))
        return matrices.scale_rows(shares, self.k * self.alignment(source, target))

    def check_species(self, name: str) -> str:
        if name not in self.species:
            raise unknown("species", name, self.species, "the result")
        return name

    def check_aligned(self, a: str, b: str) -> None:
        if (self.check_species(a), self.check_species(b)) not in self.directions():
            raise InputError(f"{a!r} and {b!r} were not aligned with each other.")

    @remembered
    def genes(self, species: str) -> np.ndarray:
        return np.flatnonzero(self.joint.var[keys.SPECIES] == species)

    @cached_property
    def gene_names(self) -> dict[str, np.ndarray]:
        return {key: self.joint.var[key].to_numpy(object) for key in (keys.GENE, keys.SYMBOL)}

    def catalogs(self, homologs: HomologyInputs) -> dict[str, Catalog]:
        """Each species' genes, for matching the names in a table to."""
        names = pd.DataFrame(self.gene_names, dtype=object)
        return {name: homologs.catalog(name, names.iloc[self.genes(name)]) for name in self.species}

    def find_gene(self, gene: str, species: str | None) -> tuple[str, int]:
        """A gene's species, and its place among that species' genes."""
        among = self.species if species is None else [self.check_species(species)]
        for names in self.gene_names.values():
            places = {name: np.flatnonzero(names[self.genes(name)] == gene) for name in among}
            if len(found := [name for name in among if len(places[name])]) > 1:
                raise InputError(f"{found} each have a gene {gene!r}. Choose one with species=.")
            if found:
                return found[0], int(places[found[0]][0])
        raise unknown(
            "gene",
            gene,
            (n for s in among for n in self.gene_names[keys.SYMBOL][self.genes(s)]),
            "the result",
        )

    @remembered
    def homologs(self, a: str, b: str) -> pd.DataFrame:
        """The gene graph's edges: places `a` and `b`, `bit_score` and `correlation`."""
        scores, correlations = (
            csr_array(self.joint.varp[key][self.genes(a)][:, self.genes(b)])
            for key in (keys.HOMOLOGY, keys.CORRELATION)
        )
        ends = matrices.entry_rows(scores), scores.indices
        found = correlations[ends] if scores.nnz else scores.data
        return pd.DataFrame(
            {"a": ends[0], "b": ends[1], "bit_score": scores.data, "correlation": found}
        )

    def expression(self, species: str) -> Iterator[Block]:
        """A species' cells by its own genes, a block of rows at a time. Callers must not change them."""
        if species in self._held:
            yield from self._held[species]
            return
        held: list[Block] = []
        size = 0
        for span, block in self._read_expression(species):
            size += block.nnz
            held = [*held, (span, block)] if size <= self.room else []
            yield span, block
        if held:
            self._held[species], self.room = held, self.room - size

    def _read_expression(self, species: str) -> Iterator[Block]:
        cells, genes = self.cells(species), self.genes(species)
        matrix = expression_matrix(self.joint)
        # Slicing is several times faster than picking, and works unless genes were reordered.
        columns = slice(genes[0], genes[-1] + 1) if np.ptp(genes) + 1 == len(genes) else genes
        spans = ranges(len(cells), CELLS_PER_BLOCK)
        for span in tracked(spans, f"Reading the result's {species!r} cells", len(spans)):
            first, rows = int(cells[span.start]), cells[span]
            block = read_rows(matrix, slice(first, int(rows[-1]) + 1))
            yield span, (block if block.shape[0] == len(rows) else block[rows - first])[:, columns]

    def gene_values(self, species: str, places: np.ndarray) -> csc_array:
        """A species' cells by a few of its genes."""
        return csc_array(vstack([block[:, places] for _, block in self.expression(species)]))


type Joint = Result | Comparison


def as_comparison(joint: Joint, labels: Labels = None) -> Comparison:
    """Open a result. One that is open already keeps its labels, and all that it has worked out."""
    return joint if isinstance(joint, Comparison) else Comparison(joint, labels)
