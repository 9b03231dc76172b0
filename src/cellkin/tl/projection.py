"""Placing new cells in a finished result."""

from collections.abc import Mapping, Sequence

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import __version__, keys
from cellkin.core.compute.blocks import take_from
from cellkin.core.compute.threads import use_threads
from cellkin.core.joint.layout import beside_anchors
from cellkin.core.joint.stitching import cell_alignment
from cellkin.core.pair.model import PairModel
from cellkin.errors import InputError
from cellkin.homology.formats.hits import ReadOptions
from cellkin.homology.sources import GeneMaps, HomologyInputs
from cellkin.io.atlas.formats import Source
from cellkin.io.atlas.reading import AtlasOptions, read_atlas
from cellkin.io.store import models, output, result
from cellkin.io.tables.annotations import Tables, as_labels
from cellkin.io.tables.text import PathLike
from cellkin.options import PerSpecies, Seed, check_count, optional_path, per_species, seed_of
from cellkin.pipeline import annotation
from cellkin.pipeline.new_cells import Projected, Reference, match_genes, project_atlas
from cellkin.progress import stage
from cellkin.tl.comparison import (
    ROOM_FOR_MANY_ANALYSES,
    Comparison,
    Joint,
    Labels,
    as_comparison,
    remembered,
)
from cellkin.tl.types import transfer

MIN_FAMILIARITY = 0.5  # for a counterpart: below it, a cell is more likely of a new type than not
BEST_LABEL = ["other_species", "predicted", "confidence", "has_counterpart"]


def project(
    joint: Joint,
    atlases: Mapping[str, Source],
    labels: Labels = None,
    *,
    period: float | None = None,
    gene_map: GeneMaps | None = None,
    layer: PerSpecies[str] = None,
    values: PerSpecies[str] = None,
    obs: PerSpecies[Tables] = None,
    subset: PerSpecies[str | Sequence[str]] = None,
    genes_in: PerSpecies[str] = None,
    min_counts: PerSpecies[int] = None,
    rng: Seed = 0,
    threads: int | None = None,
    out: PathLike | None = None,
) -> ad.AnnData:
    """Place new cells of a result's species in it, and label them. Neither input is changed.

    Parameters
    ----------
    joint, labels, period
        As for `transfer_labels`. The labels are those of the result, not of the new cells.
    atlases
        Each species' new cells, as an AnnData or a file.
    gene_map
        Each species' table, GTF or GFF3, if the new cells' gene ids are not those of the result.
    layer, values, obs, subset, genes_in, min_counts, rng, threads, out
        As for `align`.

    Returns
    -------
    The new cells, in the result's genes, with `X_joint`, `X_umap` and `alignment` in `obsm`. `obs`
    has the columns of a result, and `familiarity`, which is near 0 for a cell unlike any of its
    species in the result. Its label in the other species is `predicted`, with `other_species`,
    `confidence` and `has_counterpart`; of several species, that is the most confident one. Its label
    in its own species is `own_label`, with `own_confidence`. `uns["cells"]` is the whole table, as
    `transfer_labels` gives it, and `uns["genes"]` has the shares of genes that did not match.
    """
    comparison, seed, target = as_comparison(joint, labels), seed_of(rng), optional_path(out)
    models.check_has_models(comparison.joint)
    comparison.room = ROOM_FOR_MANY_ANALYSES
    if not isinstance(atlases, Mapping) or not atlases:
        raise InputError("Give the new cells under their species' name, as in {'mouse': sample}.")
    names = [comparison.check_species(name) for name in atlases]
    check_count(threads, "--threads")
    if target is not None:
        output.check_outputs([target], [comparison.joint, atlases, gene_map, obs])
    given = {
        "layer": layer,
        "values": values,
        "obs": obs,
        "subset": subset,
        "genes_in": genes_in,
        "min_counts": min_counts,
    }
    options = {option: per_species(value, names, option) for option, value in given.items()}
    catalogs = comparison.catalogs(HomologyInputs.read(names, ReadOptions(), gene_map=gene_map))

    with use_threads(threads):
        with stage("Placing cells"):
            projected = {}
            for name in names:
                own = AtlasOptions(min_cells=1, **{key: options[key][name] for key in options})
                who = f"the new {name!r} atlas"
                atlas = read_atlas(atlases[name], who, own, catalogs[name].count_known)
                places = match_genes(atlas, name, catalogs)
                projected[name] = project_atlas(atlas, places, _reference(comparison, name), seed)
        with stage("Labelling cells"):
            new = _assemble(comparison, projected, period, np.random.default_rng(seed))
        return result.with_expression(new, [one.expression for one in projected.values()], target)


@remembered
def _sample(comparison: Comparison, species: str) -> np.ndarray:
    return models.sample_places(comparison.joint, comparison.cells(species))


def _reference(comparison: Comparison, species: str) -> Reference:
    joint, genes, sample = comparison.joint, comparison.genes(species), _sample(comparison, species)
    return Reference(
        models.atlas_model(joint, genes),
        joint.var[keys.WEIGHT].to_numpy(np.float32)[genes],
        take_from(comparison.expression(species), sample),
        joint.obs[keys.TOTAL].to_numpy()[comparison.cells(species)[sample]],
    )


def _pair_model(comparison: Comparison, a: str, b: str) -> PairModel:
    forward, back = (
        comparison.cross_edges(own, other)[_sample(comparison, own)][:, _sample(comparison, other)]
        for own, other in ((a, b), (b, a))
    )
    return PairModel((forward, back), comparison.k)


def _assemble(
    comparison: Comparison,
    projected: Mapping[str, Projected],
    period: float | None,
    rng: np.random.Generator,
) -> ad.AnnData:
    matched = {name: _matched(comparison, name, one) for name, one in projected.items()}
    clusters = [comparison.clusters(name).names_of(one.clusters) for name, one in matched.items()]
    obs = annotation.cell_table(
        {name: one.obs for name, one in projected.items()},
        np.concatenate([_mean_alignment(one) for one in matched.values()]),
        pd.Categorical(np.concatenate(clusters)),
        np.concatenate([one.expression.depths for one in projected.values()]),
    )
    familiarity = np.concatenate([one.spread(one.familiarity) for one in projected.values()])
    cells, rows = _cell_table(comparison, matched, familiarity, period)
    best = cells.assign(row=rows).sort_values("confidence", kind="stable")
    best = best.drop_duplicates("row", keep="last").set_index("row").reindex(range(len(obs)))
    own = pd.concat([_own_labels(comparison, *item, period) for item in projected.items()])
    added = {keys.FAMILIARITY: familiarity, **{name: best[name].array for name in BEST_LABEL}}
    added["has_counterpart"] = best["has_counterpart"].eq(True).to_numpy()
    added["own_label"] = _storable(own["predicted"]).array
    added["own_confidence"] = own["confidence"].to_numpy() * familiarity
    obs = obs.rename(columns={name: f"input_{name}" for name in added}).assign(**added)

    genes = np.concatenate([comparison.genes(name) for name in projected])
    new = ad.AnnData(obs=obs, var=comparison.joint.var.iloc[genes].copy())
    for key in (keys.JOINT, keys.UMAP):
        if key in comparison.joint.obsm:
            parts = [_coordinates(comparison, key, *item, rng) for item in projected.items()]
            new.obsm[key] = np.vstack(parts)
    new.obsm[keys.ALIGNMENT] = np.vstack([_by_species(comparison, one) for one in matched.values()])
    missing = pd.DataFrame([one.missing for one in projected.values()])
    missing.insert(0, "species", pd.Categorical(list(projected)))
    new.uns |= {keys.CELLS: cells, "genes": missing, "log1p": {"base": 2}}
    new.uns[keys.RUN] = {"version": __version__, "species": np.array(comparison.run["species"])}
    return new


def _matched(comparison: Comparison, species: str, new: Projected) -> transfer.MatchedCells:
    clusters = comparison.clusters(species).labels.codes[_sample(comparison, species)]
    edges = {
        other: _to_all_cells(
            comparison,
            other,
            new,
            _pair_model(comparison, species, other).edges_of(0, new.placement),
        )
        for own, other in comparison.directions()
        if own == species
    }
    alignment = {other: cell_alignment(own, comparison.k) for other, own in edges.items()}
    names = new.obs.index.to_numpy(object)
    return transfer.MatchedCells(
        names, new.spread(new.placement.labels(clusters), -1), edges, alignment
    )


def _to_all_cells(
    comparison: Comparison, species: str, new: Projected, edges: csr_array
) -> csr_array:
    """From placed cells by a sample, to all the new cells by all of that species' cells."""
    pointers = np.append(0, new.spread(np.diff(edges.indptr)).cumsum())
    ends = _sample(comparison, species)[edges.indices]
    return csr_array((edges.data, ends, pointers), (len(new.obs), len(comparison.cells(species))))


def _by_species(comparison: Comparison, cells: transfer.MatchedCells) -> np.ndarray:
    unaligned = np.zeros(len(cells.names), np.float32)
    return np.column_stack(
        [cells.alignment.get(name, unaligned) for name in comparison.run["species"]]
    )


def _mean_alignment(cells: transfer.MatchedCells) -> np.ndarray:
    return sum(cells.alignment.values(), np.zeros(len(cells.names))) / max(len(cells.alignment), 1)


def _cell_table(
    comparison: Comparison,
    matched: Mapping[str, transfer.MatchedCells],
    familiarity: np.ndarray,
    period: float | None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """The labels in every other species, and each row's cell. A strange cell's count for less."""
    cells = transfer.label_table(comparison, matched, period)
    starts = pd.Series({name: len(one.names) for name, one in matched.items()})
    starts = starts.cumsum() - starts
    rows = cells["species"].map(starts) + cells.groupby(["species", "other_species"]).cumcount()
    cells["confidence"] *= familiarity[rows]
    cells["has_counterpart"] &= familiarity[rows] >= MIN_FAMILIARITY
    return cells.apply(_storable), rows.to_numpy()


def _own_labels(
    comparison: Comparison, species: str, new: Projected, period: float | None
) -> pd.DataFrame:
    """What each cell's anchors are labelled, and how far they agree."""
    anchors = _to_all_cells(comparison, species, new, new.placement.anchors)
    values = comparison.joint.obs[comparison.columns[species]].iloc[comparison.cells(species)]
    if comparison.is_annotated(species) and (period is not None or transfer.holds_numbers(values)):
        return pd.DataFrame(transfer.average(anchors, values, period))
    winner, share = transfer.vote(anchors, types := comparison.types[species])
    return pd.DataFrame({"predicted": types.names_of(winner), "confidence": share})


def _coordinates(
    comparison: Comparison, key: str, species: str, new: Projected, rng: np.random.Generator
) -> np.ndarray:
    stored = np.asarray(comparison.joint.obsm[key])
    of_sample = stored[comparison.cells(species)[_sample(comparison, species)]]
    if key == keys.UMAP:
        return new.spread(beside_anchors(new.placement, of_sample, rng), stored.min())
    return new.spread(new.placement.values(of_sample))


def _storable(column: pd.Series) -> pd.Series:
    """Text as labels, which h5ad stores with their gaps."""
    if column.dtype.kind in "biuf":
        return column
    return pd.Series(as_labels(column), column.index)
