"""Putting the aligned pairs together as one AnnData. docs/result.md lists its slots."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, csr_matrix

from cellkin import __version__, keys
from cellkin.core.atlas.placement import Placement
from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute import matrices
from cellkin.core.joint import stitching
from cellkin.core.joint.layout import lay_out
from cellkin.core.joint.space import joint_coordinates
from cellkin.core.pair.loop import Aligned
from cellkin.core.pair.model import PairModel
from cellkin.core.parameters import Parameters
from cellkin.core.stats import null
from cellkin.homology.sources import Pair
from cellkin.io.store.graphs import set_graphs
from cellkin.io.store.models import save_atlas_models
from cellkin.io.store.result import stored_name
from cellkin.pipeline import annotation
from cellkin.pipeline.inputs import Species


@dataclass(frozen=True)
class Assembly:
    """All that a run has worked out. Its mappings by species are in the user's order."""

    species: Mapping[str, Species]
    prepared: Mapping[str, PreparedAtlas]
    placed: Mapping[str, Placement]
    homology: Mapping[Pair, csr_array]
    aligned: Mapping[Pair, Aligned]
    parameters: Parameters

    def result(self) -> ad.AnnData:
        """Everything but `X`, the UMAP and the null."""
        k, placed = self.parameters.k, self.placed
        edges = stitching.cross_edges(self._models, placed)
        by_species = self._spread({name: self._alignment(name, edges) for name in placed})
        partners = [sum(a == name for a, _ in edges) for name in placed]
        alignment = by_species.sum(axis=1) / np.repeat(partners, np.diff(self._starts))
        clusters = {name: placed[name].labels(one.clusters) for name, one in self.prepared.items()}
        atlases = {name: one.atlas for name, one in self.species.items()}
        obs = annotation.cell_table(
            {name: one.obs for name, one in atlases.items()},
            alignment,
            annotation.numbered(self._spread(clusters, fill=-1)),
            np.concatenate([one.expression.depths for one in atlases.values()]),
        )

        genes = self._between_genes(self.homology)
        weights = np.concatenate([one.weights for one in self.prepared.values()])
        joint = ad.AnnData(obs=obs, var=annotation.gene_table(self.species, weights, genes))
        joint.varp[keys.HOMOLOGY] = genes
        joint.varp[keys.CORRELATION] = self._between_genes(
            {
                pair: matrices.with_values(self.homology[pair], one.correlation)
                for pair, one in self.aligned.items()
            }
        )

        neighbors = {name: one.neighbors for name, one in placed.items()}
        set_graphs(joint, self._spread_graph(stitching.stitch(neighbors, edges, k)), k)
        joint.obsp[keys.WITHIN] = self._spread_graph(stitching.neighbor_graph(neighbors))
        joint.obsm[keys.ALIGNMENT] = by_species
        space = joint_coordinates(self.prepared, stitching.sample_edges(self._models), k)
        joint.obsm[keys.JOINT] = self._for_all_cells(space)
        joint.obsm[keys.IN_SAMPLE] = self._spread(
            {
                name: np.isin(placed[name].cells, one.cells)[:, None]
                for name, one in self.prepared.items()
            }
        )
        save_atlas_models(joint, [one.model(self.parameters) for one in self.prepared.values()])
        joint.uns["log1p"] = {"base": 2}
        joint.uns[keys.RUN] = self._record()
        return joint

    def add_null(self, joint: ad.AnnData, seed: int) -> None:
        """Store what p-values need, free of labels."""
        prepared = self.prepared
        joint.obsm[keys.PROFILE] = self._for_all_cells(
            {name: null.profiles(one) for name, one in prepared.items()}
        )
        bridges = [
            null.bridges(prepared[a], prepared[b], graph, seed)
            for (a, b), graph in self.homology.items()
        ]
        joint.uns[keys.RUN][keys.NULL] = {
            "species_a": np.array([a for a, _ in self.homology], object),
            "species_b": np.array([b for _, b in self.homology], object),
            "bridges": np.array(bridges),
        }

    def add_umap(self, joint: ad.AnnData, seed: int) -> None:
        neighbors = {name: one.neighbors for name, one in self.prepared.items()}
        edges = stitching.sample_edges(self._models)
        graph = stitching.stitch(neighbors, edges, self.parameters.k, share_partners=True)
        spots = lay_out(graph, self.placed, np.random.default_rng(seed))
        corner = min(own.min() for own in spots.values()) - 1  # for the cells without counts
        joint.obsm[keys.UMAP] = self._spread(spots, fill=corner)

    @property
    def _models(self) -> dict[Pair, PairModel]:
        return {pair: one.model for pair, one in self.aligned.items()}

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(one.atlas.obs) for one in self.species.values())])

    @cached_property
    def _rows(self) -> dict[str, np.ndarray]:
        """Where each species' cells with any counts are in the result."""
        return {
            name: one.cells + start
            for (name, one), start in zip(self.placed.items(), self._starts, strict=False)
        }

    def _spread(self, values: Mapping[str, np.ndarray], fill: float = 0) -> np.ndarray:
        """One array for the result, in which empty cells keep a row too."""
        first = next(iter(values.values()))
        whole = np.full((self._starts[-1], *first.shape[1:]), fill, first.dtype)
        for name, own in values.items():
            whole[self._rows[name]] = own
        return whole

    def _for_all_cells(self, of_samples: Mapping[str, np.ndarray]) -> np.ndarray:
        return self._spread(
            {name: self.placed[name].values(own) for name, own in of_samples.items()}
        )

    def _spread_graph(self, graph: csr_array) -> csr_matrix:
        rows, size = np.concatenate(list(self._rows.values())).astype(np.int32), self._starts[-1]
        counts = np.zeros(size + 1, np.int64)
        counts[rows + 1] = np.diff(graph.indptr)
        spread = csr_matrix((graph.data, rows[graph.indices], counts.cumsum()), (size, size))
        spread.sort_indices()
        return spread

    def _alignment(self, name: str, edges: Mapping[Pair, csr_array]) -> np.ndarray:
        found = np.zeros((len(self.placed[name].cells), len(self.placed)), np.float32)
        for column, other in enumerate(self.placed):
            if (name, other) in edges:
                found[:, column] = stitching.cell_alignment(edges[name, other], self.parameters.k)
        return found

    def _between_genes(self, graphs: Mapping[Pair, csr_array]) -> csr_matrix:
        back = {(b, a): graph.T.tocsr() for (a, b), graph in graphs.items()}
        sizes = {name: len(one.atlas.var) for name, one in self.species.items()}
        return csr_matrix(stitching.from_blocks({**graphs, **back}, sizes)).sorted_indices()

    def _record(self) -> dict[str, object]:
        """How the result was made. Species are values here, as h5ad cannot take any text as a key."""
        names, species = list(self.species), self.species.values()
        history = [
            (*sorted(pair, key=names.index), number, value)
            for pair, one in self.aligned.items()
            for number, value in enumerate(one.history, 1)
        ]
        rounds = pd.DataFrame(history, columns=["species_a", "species_b", "iteration", "alignment"])
        borrowed = [
            (pair[side], pair[1 - side], one.borrowed[side])
            for pair, one in self.aligned.items()
            for side in (0, 1)
        ]
        baselines = pd.DataFrame(borrowed, columns=["species", "other_species", "borrowed"])
        labels = [stored_name(one.labels) if one.labels else keys.CLUSTER for one in species]
        return {
            "format_version": keys.FORMAT_VERSION,
            "version": __version__,
            "parameters": asdict(self.parameters),
            "species": np.array(names, object),
            "labels": np.array(labels, object),
            "batches": np.array(
                [stored_name(one.batch) if one.batch else "" for one in species], object
            ),
            "checksums": np.array([one.atlas.expression.checksum for one in species], object),
            "pooling": np.array([self.prepared[name].landmarks.pooling_strength for name in names]),
            "alignment": _columns(rounds),
            "baselines": _columns(baselines),
        }


def _columns(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """A table as plain arrays, which R's readers take."""
    return {
        name: column.to_numpy(object if "species" in name else None)
        for name, column in table.items()
    }
