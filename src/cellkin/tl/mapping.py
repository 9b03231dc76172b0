"""A result as every analysis sees it: species, their types, and the edges between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import keys
from cellkin.core import matrices
from cellkin.errors import InputError
from cellkin.io import annotations
from cellkin.io.result import Result, open_result
from cellkin.options import PerSpecies, per_species
from cellkin.tl.annotation import stored_name

Labels: TypeAlias = PerSpecies[str]


@dataclass(frozen=True)
class Types:
    """One species' cells in the result, and their labels."""

    species: str
    cells: np.ndarray
    labels: pd.Categorical

    @property
    def names(self) -> np.ndarray:
        return self.labels.categories.to_numpy(object)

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


class Mapping:
    """A checked result, with one set of labels."""

    def __init__(self, result: Result, labels: Labels = None) -> None:
        self.joint = open_result(result)
        self.run = self.joint.uns[keys.RUN]
        self.k = int(self.run["parameters"]["k"])
        present = set(self.joint.obs[keys.SPECIES])
        self.species = [str(name) for name in self.run["species"] if name in present]
        asked = per_species(labels, [str(name) for name in self.run["species"]], "labels")
        stored = dict(zip(self.run["species"], self.run["labels"], strict=True))
        self.columns = {
            name: self._column(asked[name]) or str(stored[name]) for name in self.species
        }

    def _column(self, name: str | None) -> str | None:
        if name is None:
            return None
        # The name that was given to `align` still means the input's column, if that was renamed.
        renamed = stored_name(name)
        own = renamed in self.joint.obs and (
            name not in self.joint.obs or renamed in self.run["labels"]
        )
        annotations.column(self.joint.obs, renamed if own else name, "the result")
        return renamed if own else name

    def cells(self, species: str) -> np.ndarray:
        return np.flatnonzero(self.joint.obs[keys.SPECIES] == species)

    def is_annotated(self, species: str) -> bool:
        return bool(self.joint.obs[self.columns[species]].iloc[self.cells(species)].notna().any())

    def _grouped(self, species: str, column: str) -> Types:
        cells = self.cells(species)
        return Types(
            species,
            cells,
            annotations.label_column(self.joint.obs[[column]].iloc[cells], column, "the result"),
        )

    def clusters(self, species: str) -> Types:
        return self._grouped(species, keys.CLUSTER)

    @cached_property
    def types(self) -> dict[str, Types]:
        """Each species' labels. One that has none in the column falls back on its clusters."""
        found = {name: self._grouped(name, column) for name, column in self.columns.items()}
        if not any(len(types.names) for types in found.values()):
            raise InputError(f"No cell has a label in {sorted(set(self.columns.values()))}.")
        return {
            name: types if len(types.names) else self.clusters(name)
            for name, types in found.items()
        }

    def pairs(self) -> list[tuple[str, str]]:
        """The pairs of species that were aligned, in the species' order."""
        rounds = self.run["alignment"]
        aligned = set(zip(rounds["species_a"], rounds["species_b"], strict=True))
        return [(a, b) for a in self.species for b in self.species if (a, b) in aligned]

    def directions(self) -> list[tuple[str, str]]:
        """Each aligned pair both ways, by its first species."""
        aligned = set(map(frozenset, self.pairs()))
        return [(a, b) for a in self.species for b in self.species if frozenset((a, b)) in aligned]

    def edges(self, source: str, target: str, key: str = keys.GRAPH) -> csr_array:
        """The edges from the cells of one species to those of another."""
        return csr_array(self.joint.obsp[key][self.cells(source)][:, self.cells(target)])
