"""triku's gene selection, in place of scanpy's."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import gene_ranges
from cellkin.core.compute.threads import use_threads
from cellkin.core.stats.p_values import false_discovery_rates
from cellkin.core.triku import selection
from cellkin.core.triku.distance import MIN_CELLS, distributions
from cellkin.core.triku.neighborhoods import Neighborhoods, without_loops
from cellkin.core.triku.plain_graph import plain_graph
from cellkin.errors import InputError, unknown
from cellkin.io.atlas import formats, values
from cellkin.io.atlas.counts import Counts, Expression
from cellkin.io.atlas.reading import AtlasOptions, read_atlas
from cellkin.io.atlas.rows import by_rows
from cellkin.io.tables import annotations
from cellkin.options import Seed, check_count, seed_of
from cellkin.progress import log, stage

WHO = "the atlas"
MAX_NEIGHBORS = 5000
MIN_KEPT = 0.95  # of a graph's edges; approximate searches miss fewer than that
SCANPY_COLUMNS = {"mean": "means", "distance": "dispersions", "score": "dispersions_norm"}


def triku(
    adata: AnnData,
    n_genes: int | None = None,
    *,
    layer: str | None = None,
    neighbors_key: str | None = None,
    batch_key: str | None = None,
    n_top_genes: int | None = None,
    subset: bool = False,
    inplace: bool = True,
    rng: Seed = 0,
    threads: int | None = None,
) -> pd.DataFrame | None:
    """Select the genes whose expression is concentrated in similar cells.

    Parameters
    ----------
    adata
        Cells by genes, with counts or log values.
    n_genes
        How many genes to select. By default, those above the knee of the scores.
    layer
        A layer, or `"raw"`. By default, `X`.
    neighbors_key
        The graph, as `scanpy.pp.neighbors` names it. By default the atlas's own graph, or else one
        that is built for this call and not stored.
    batch_key
        A column of `obs`. Genes are scored within each batch, so one that only marks a batch is
        not selected.
    n_top_genes
        scanpy's name for `n_genes`.
    subset
        Keep only the selected genes.
    inplace
        Write into `adata`. Otherwise it is left as it is, and the columns are returned as a table.
    rng
        Seed or generator for the shuffle behind the p-values.
    threads
        Threads to use; by default, one for each core.

    Returns
    -------
    Sets, in `var`: `highly_variable`; `triku_distance_uncorrected`; `triku_distance`, which is that
    less the median of like genes; `triku_score`, which shrinks it for genes in few cells;
    `triku_rank` by that score, from 1; `triku_mean`; `triku_p_value` and `triku_q_value`. Sets
    `uns["triku"]` to the options. For `scanpy.pl.highly_variable_genes`, the mean, the uncorrected
    distance and the score are repeated as `means`, `dispersions` and `dispersions_norm`.
    """
    if None not in (n_genes, n_top_genes):
        raise InputError("n_genes and n_top_genes are two names for one thing. Give one.")
    check_count(n_genes := n_top_genes if n_genes is None else n_genes, "n_genes")
    check_count(threads, "threads")
    generator = np.random.default_rng(seed_of(rng))
    with use_threads(threads):
        slot, graph, batches = _inputs(adata, layer, neighbors_key, batch_key, generator)
        # .raw may have genes that the atlas no longer has, and those cannot be selected.
        offered = slot.var.index.isin(adata.var_names)
        table = _ranked(_pieces(slot, layer), graph, batches, n_genes, generator, offered)
    if slot.var is not adata.var:
        table = table.set_axis(slot.var.index)[~slot.var.index.duplicated()].reindex(
            adata.var_names
        )
        table["selected"] = table["selected"].eq(True)
    names = [*keys.TRIKU_COLUMNS.items(), *SCANPY_COLUMNS.items()]
    found = pd.DataFrame(
        {name: table[column].to_numpy() for column, name in names}, adata.var_names
    )
    if not inplace:
        return found[found["highly_variable"]] if subset else found
    for name, column in found.items():
        adata.var[name] = column.to_numpy()
    adata.uns["hvg"] = {"flavor": keys.TRIKU}
    options = {"layer": layer, "neighbors_key": neighbors_key, "batch_key": batch_key}
    adata.uns[keys.TRIKU] = {name: value for name, value in options.items() if value is not None}
    if subset:
        adata._inplace_subset_var(found["highly_variable"].to_numpy())  # as scanpy does it
    return None


def triku_distributions(adata: AnnData, gene: str) -> pd.DataFrame:
    """The two distributions that `triku` compares for one gene, over all batches together.

    Returns
    -------
    A row for each `sum` over a cell and its neighbours, with the `observed` and `expected` share
    of the expressing cells.
    """
    options = adata.uns.get(keys.TRIKU, {})
    with use_threads(None):
        slot, graph, _ = _inputs(
            adata,
            options.get("layer"),
            options.get("neighbors_key"),
            None,
            np.random.default_rng(0),
        )
    if gene not in slot.var.index:
        raise unknown("gene", gene, slot.var.index, WHO)
    place = np.flatnonzero(slot.var.index == gene)[:1]
    blocks = _counts(slot, options.get("layer")).blocks()
    column = sparse.vstack([block[:, place] for _, block in blocks], format="csr")
    if column.nnz < MIN_CELLS:
        raise InputError(f"{gene} is in {column.nnz} cells; triku needs {MIN_CELLS}.")
    sums, observed, expected = distributions(column, Neighborhoods.of(graph))
    return pd.DataFrame({"sum": sums, "observed": observed, "expected": expected})


def rank_genes(
    source: formats.Source,
    options: AtlasOptions,
    n_genes: int | None = None,
    batch: str | None = None,
    rng: Seed = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Rank the genes of an atlas file by their log-normalised values, best first."""
    check_count(n_genes, "--n-genes")
    check_count(threads, "--threads")
    generator = np.random.default_rng(seed_of(rng))
    with use_threads(threads):
        atlas = read_atlas(source, WHO, options)
        batches = _batches(atlas.obs, batch)
        with stage("Finding neighbours"):
            graph = plain_graph(atlas.expression, batches, generator)
        with stage("Scoring genes"):
            table = _ranked(gene_ranges(atlas.expression), graph, batches, n_genes, generator)
    table.insert(0, "gene", atlas.var.index)
    return table.sort_values("rank")


def _inputs(
    adata: AnnData,
    layer: str | None,
    neighbors_key: str | None,
    batch_key: str | None,
    rng: np.random.Generator,
) -> tuple[formats.Slot, sparse.csr_array, np.ndarray]:
    if not isinstance(adata, AnnData):
        raise InputError("ck.pp.triku writes into an AnnData. For a file, use `cellkin select`.")
    slots = formats.open_atlas(adata).slots
    if (layer or "X") not in slots:
        raise unknown("layer", layer or "X", slots, WHO)
    slot = formats.Slot(by_rows(slots[layer or "X"].matrix), slots[layer or "X"].var)
    batches = _batches(adata.obs, batch_key)
    graph = _stored_graph(adata, neighbors_key)
    if (
        graph is not None
        and 2 * np.sum(batches[matrices.entry_rows(graph)] == batches[graph.indices]) < graph.nnz
    ):
        log.info("Most edges of the graph join two batches, so neighbours are found within each")
        graph = None
    if graph is None:
        counts = _counts(slot, layer)
        kind = values.classify(next(counts.blocks())[1])[0]
        logged = kind in (values.Kind.LOG, values.Kind.UNCLEAR)
        graph = plain_graph(counts if logged else Expression(counts), batches, rng)
    return slot, graph, batches


def _batches(obs: pd.DataFrame, column: str | None) -> np.ndarray:
    return np.zeros(len(obs), int) if column is None else annotations.group_codes(obs, column, WHO)


def _stored_graph(adata: AnnData, key: str | None) -> sparse.csr_array | None:
    if key is not None and key not in adata.uns:
        raise unknown("graph", key, adata.uns, "uns")
    record = adata.uns.get(key or "neighbors", {})
    # scanpy keeps each cell's own k neighbours as distances; connectivities are made symmetric.
    names = [record.get(f"{kind}_key", kind) for kind in ("distances", "connectivities")]
    name = next((name for name in names if name in adata.obsp), None)
    if name is None:
        if key is not None:
            raise InputError(f"uns[{key!r}] names the graphs {names}, but obsp has neither.")
        return None
    if adata.obsp[name].shape != (adata.n_obs, adata.n_obs):
        raise InputError(
            f"The graph obsp[{name!r}] has shape {adata.obsp[name].shape}, for {adata.n_obs} cells."
        )
    graph = without_loops(sparse.csr_array(adata.obsp[name]))
    k = min(record.get("params", {}).get("n_neighbors", 1), adata.n_obs)
    if np.minimum(np.diff(graph.indptr), k - 1).mean() < MIN_KEPT * (k - 1):
        log.warning("The graph is from before cells were dropped, so neighbours are found anew")
        return None
    if not 0 < (most := np.diff(graph.indptr).max()) <= MAX_NEIGHBORS:
        raise InputError(
            f"Cells have up to {most} neighbours in obsp[{name!r}]; triku takes 1 to {MAX_NEIGHBORS:,}."
        )
    return graph


def _counts(slot: formats.Slot, layer: str | None) -> Counts:
    n_cells, n_genes = slot.matrix.shape
    choice = values.Choice(layer or "X", slot, values.Kind.WHOLE)
    return Counts(choice, np.ones(n_cells, bool), np.arange(n_genes), n_genes, WHO)


def _pieces(slot: formats.Slot, layer: str | None) -> Iterable[sparse.csr_array]:
    matrix = slot.matrix
    # A clean matrix in memory is used where it lies.
    if (
        sparse.issparse(matrix)
        and sparse.csr_array(matrix).has_canonical_format
        and 0 < matrix.data.min(initial=1) <= matrix.data.max(initial=1) < np.finfo(np.float32).max
    ):
        return [sparse.csr_array(matrix)]
    return gene_ranges(_counts(slot, layer))


def _ranked(
    pieces: Iterable[sparse.csr_array],
    graph: sparse.csr_array,
    batches: np.ndarray,
    n_genes: int | None,
    rng: np.random.Generator,
    offered: np.ndarray | bool = True,
) -> pd.DataFrame:
    found = selection.score_genes(pieces, graph, batches, rng)
    if not (eligible := found.measured & offered).any():
        raise InputError(f"No gene is expressed in {MIN_CELLS} cells of a batch of {WHO}.")
    ranks = np.argsort(np.lexsort((-found.score, ~eligible))) + 1
    q_values = np.ones(len(ranks))
    q_values[found.measured] = false_discovery_rates(found.p_value[found.measured])
    columns = {
        "score": found.score,
        "selected": eligible & (ranks <= (n_genes or selection.knee(found.score[eligible]))),
        "rank": ranks,
        "distance": found.distance,
        "corrected_distance": found.corrected,
        "mean": found.mean,
        "p_value": found.p_value,
        "q_value": q_values,
    }
    return pd.DataFrame(columns)
