"""Gene programs, learnt from all species together."""

from dataclasses import dataclass

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.core.compute.neighbors import far_apart, k_means, nearest
from cellkin.core.compute.threads import use_threads
from cellkin.core.joint.space import MATCHED, UNMATCHED
from cellkin.core.stats import evidence
from cellkin.core.stats import programs as core
from cellkin.options import Seed, seed_of
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison, remembered
from cellkin.tl.genes.shared import gene_groups
from cellkin.tl.tables import gene_columns, stack

POOLS, CELLS_PER_POOL, MAX_CELLS = 120, 10, 20_000  # a species; pools are spread over its manifold
GENES = 2000  # of each species, by SAM weight
MIN_ACTIVITY = 0.3  # of its peak: a program that no pool of a species reaches is absent from it
MIN_WEIGHT, MAX_GENES = 0.1, 100  # what is listed of a program, against its best gene
_COLUMNS = "program species gene symbol weight conservation found_in type"


@dataclass(frozen=True)
class Pools:
    """Small groups of like cells of one species, and how far their genes rise above the usual."""

    members: csr_array  # cells by pools
    genes: np.ndarray
    scores: np.ndarray  # pools by those genes
    noise: np.ndarray  # half the difference between the scores of two halves of each pool


@dataclass(frozen=True)
class Programs:
    table: pd.DataFrame
    activities: np.ndarray  # the result's cells by programs


def programs(joint: Joint, labels: Labels = None, *, rng: Seed = 0) -> pd.DataFrame:
    """Find the sets of genes that rise together, in the matching cells of all species at once.

    Programs are added until every group of cells is explained, so their number needs no choosing.

    Parameters
    ----------
    joint, labels
        As for `type_scores`. The labels only name where a program is active.
    rng
        Seed or generator.

    Returns
    -------
    A row for each of a program's leading genes in each species that has it: `program`, numbered from
    1; `species`, `gene`, `symbol`; `weight`, which is 1 for the program's best gene; `conservation`,
    from 0 to 1, the cosine between the species' weights of homologs; `found_in`, such as
    `"human only"`; and the `type` of that species in which it is most active.
    Sets `obsm["X_programs"]` of an AnnData to each cell's activities, which peak near 1.
    """
    found = learn_programs(as_comparison(joint, labels), seed_of(rng))
    if isinstance(joint, ad.AnnData):
        joint.obsm[keys.PROGRAMS] = found.activities
    return found.table


@remembered
def learn_programs(comparison: Comparison, seed: int) -> Programs:
    with use_threads(None):
        pools = {name: _pools(comparison, name, seed) for name in comparison.species}
        scores, noise = (
            [own.scores for own in pools.values()],
            [own.noise for own in pools.values()],
        )
        activity = core.factorize(scores, _all_matches(comparison, pools), noise)
        parts = np.split(activity, np.cumsum([len(own.scores) for own in pools.values()])[:-1])
        weights, cells = {}, np.zeros((comparison.joint.n_obs, activity.shape[1]), np.float32)
        for (name, own), part in zip(pools.items(), parts, strict=True):
            # The weights come from the species' own cells alone, so none is merely borrowed.
            part = part * (part.max(axis=0) >= MIN_ACTIVITY)
            weights[name] = core.solve(own.scores.T @ part, part.T @ part)
            cells[comparison.cells(name)] = _activities(comparison, name, own, weights[name], part)
    conservation = _conservation(comparison, pools, weights)
    peaks = np.max([own.max(axis=0) for own in weights.values()], axis=0)
    order = np.argsort(-conservation, kind="stable")
    order, tables = order[peaks[order] > 0], []
    for number, column in enumerate(order, 1):
        listed = {name: own[:, column] / peaks[column] for name, own in weights.items()}
        listed = {name: own for name, own in listed.items() if own.max() >= MIN_WEIGHT}
        about = {
            "program": number,
            "conservation": conservation[column],
            "found_in": ", ".join(listed) + " only" * (len(listed) == 1),
        }
        for name, own in listed.items():
            best, types = (
                np.argsort(-own, kind="stable")[: min(MAX_GENES, np.sum(own >= MIN_WEIGHT))],
                comparison.types[name],
            )
            where = types.names[np.argmax(types.averaging @ cells[types.cells, column])]
            genes = gene_columns(comparison, name, pools[name].genes[best], ("gene", "symbol"))
            tables.append(
                pd.DataFrame(about | genes | {"species": name, "weight": own[best], "type": where})
            )
    return Programs(stack(tables, _COLUMNS), cells[:, order])


def _pools(comparison: Comparison, species: str, seed: int) -> Pools:
    cells = comparison.cells(species)
    spots = matrices.unit_rows(np.asarray(comparison.joint.obsm[keys.JOINT])[cells])
    some = spots[np.random.default_rng(seed).permutation(len(spots))[:MAX_CELLS]]
    centres = k_means(
        some, some[far_apart(some, int(np.clip(len(cells) // CELLS_PER_POOL, 2, POOLS)))], steps=3
    )
    codes = np.unique(nearest(spots, centres, 1).cells[:, 0], return_inverse=True)[1]
    members = matrices.graph_of(codes[:, None], 1.0, int(codes.max()) + 1)
    # A pool of a few cells would be mostly noise, so each also has a share of its neighbours.
    around = matrices.normalize_rows(
        members.T.tocsr() @ comparison.edges(species, species, keys.WITHIN)
    )
    whole, is_odd = csr_array(members.T + CELLS_PER_POOL * around), np.arange(len(cells)) % 2
    halves = [matrices.keep_entries(whole, is_odd[whole.indices] == odd) for odd in (0, 1)]
    weights = comparison.joint.var[keys.WEIGHT].to_numpy(np.float32)[comparison.genes(species)]
    genes = np.sort(np.argsort(-weights, kind="stable")[:GENES])
    averaging = matrices.normalize_rows(vstack(halves, format="csr"))
    profiles = evidence.type_profiles(comparison.expression(species), averaging, len(weights))[
        :, genes
    ]
    rises = np.maximum(profiles - evidence.even_baseline(profiles, weights[genes]), 0)
    first, second = np.split(rises * weights[genes], 2)
    unit = 2 * np.sqrt(max(np.mean(np.sum(first * second, axis=1)), 1e-9))
    return Pools(members, genes, (first + second) / unit, (first - second) / unit)


def _all_matches(comparison: Comparison, pools: dict[str, Pools]) -> np.ndarray:
    """Pools by pools of all species: each one's matches, which sum to 0 without a counterpart."""
    sizes = {name: len(own.scores) for name, own in pools.items()}
    direct = {
        (a, b): _matches(comparison, pools, a, b).toarray() for a, b in comparison.directions()
    }

    def block(a: str, b: str) -> np.ndarray:
        if a == b:
            return np.eye(sizes[a], dtype=np.float32)
        if (a, b) in direct:
            return direct[a, b]
        for reference in (name for name in pools if (a, name) in direct and (name, b) in direct):
            return direct[a, reference] @ direct[reference, b]
        return np.zeros((sizes[a], sizes[b]), np.float32)

    return np.block([[block(a, b) for b in pools] for a in pools])


def _matches(comparison: Comparison, pools: dict[str, Pools], a: str, b: str) -> csr_array:
    averaging = matrices.normalize_rows(pools[a].members.T.tocsr())
    shares = matrices.normalize_rows(averaging @ comparison.cross_edges(a, b) @ pools[b].members)
    return matrices.scale_rows(
        shares, np.interp(averaging @ comparison.alignment(a, b), [UNMATCHED, MATCHED], [0, 1])
    )


def _activities(
    comparison: Comparison, species: str, pools: Pools, weights: np.ndarray, of_pools: np.ndarray
) -> np.ndarray:
    """Each cell's own expression of the programs, on the scale of the pools' activities."""
    by_gene = np.zeros((len(comparison.genes(species)), weights.shape[1]), np.float32)
    by_gene[pools.genes] = weights
    sums = np.vstack(
        [matrices.multiply(block, by_gene) for _, block in comparison.expression(species)]
    )
    averaging = matrices.normalize_rows(pools.members.T.tocsr())
    found = core.solve(sums - np.quantile(averaging @ sums, 0.25, axis=0), weights.T @ weights)
    means = averaging @ found
    return (
        found * np.sum(of_pools**2, axis=0) * matrices.reciprocal(np.sum(means * of_pools, axis=0))
    )


def _conservation(
    comparison: Comparison, pools: dict[str, Pools], weights: dict[str, np.ndarray]
) -> np.ndarray:
    by_group = {
        name: matrices.unit_rows((gene_groups(comparison, name)[pools[name].genes].T @ own).T)
        for name, own in weights.items()
    }
    return np.mean(
        [np.sum(by_group[a] * by_group[b], axis=1) for a, b in comparison.pairs()], axis=0
    )
