"""The main job: from atlases and homology to one stitched graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import anndata as ad

from cellkin.core.compute.scheduler import use_scheduler
from cellkin.errors import unknown
from cellkin.homology.formats.hits import DEFAULT_EVALUE, ReadOptions
from cellkin.homology.search.engines import check_engine
from cellkin.homology.sources import Fastas, GeneMaps, Homology
from cellkin.io.atlas.formats import Source
from cellkin.io.store import output
from cellkin.io.tables.annotations import Tables
from cellkin.io.tables.text import PathLike
from cellkin.options import (
    PerSpecies,
    Seed,
    check_count,
    check_species,
    optional_path,
    parameters_of,
    per_species,
    seed_of,
)
from cellkin.pipeline.request import Request
from cellkin.pipeline.run import run


def align(
    atlases: Mapping[str, Source],
    homology: Homology = None,
    *,
    sequences: Fastas | None = None,
    engine: str = "builtin",
    evalue: float = DEFAULT_EVALUE,
    gene_map: GeneMaps | None = None,
    eggnog_level: str | None = None,
    weight_column: str | None = None,
    table_species: Mapping[str, str] | None = None,
    labels: PerSpecies[str] = None,
    batch: PerSpecies[str] = None,
    embedding: PerSpecies[str] = None,
    layer: PerSpecies[str] = None,
    values: PerSpecies[str] = None,
    obs: PerSpecies[Tables] = None,
    subset: PerSpecies[str | Sequence[str]] = None,
    genes_in: PerSpecies[str] = None,
    min_counts: PerSpecies[int] = None,
    preset: str = "default",
    features: str | None = None,
    k: int | None = None,
    iterations: int | None = None,
    resolution: float | None = None,
    neighborhoods: PerSpecies[str] = None,
    reference: str | None = None,
    sample_size: int | None = None,
    graph_only: bool = False,
    rng: Seed = 0,
    threads: int | None = None,
    scheduler: Any = None,
    max_memory: float | None = None,
    out: PathLike | None = None,
    cache: PathLike | None = None,
    hits_out: PathLike | None = None,
) -> ad.AnnData:
    """Map the cells of two or more species onto each other.

    An option about an atlas takes one value for all species, or a dict by species.

    Parameters
    ----------
    atlases
        Each species' AnnData or file. They are never changed.
    homology
        A table from `ck.homology`, a file or folder, a list of them, or `"same"`. A dict gives them
        by pair, such as `("human", "mouse")`, with the key `None` for every other pair.
    sequences
        Each species' FASTA file or files. Pairs without homology are searched; for the others, the headers
        translate the tables' ids.
    engine, evalue, gene_map, eggnog_level, weight_column, table_species
        As for `ck.homology.search` and `ck.homology.read`.
    labels
        The column of cell types that analyses use by default. It never shapes the graph.
    batch
        A column of batches to correct for.
    embedding
        An entry of `obsm`, from which each cell's neighbours in its own atlas are taken.
    layer
        `"X"`, `"raw"` or a layer. By default, the slot that holds counts.
    values
        `"counts"` or `"log"`, where the values do not make that clear.
    obs
        One or more tables of cell annotations to join.
    subset
        One or more `"COLUMN:VALUE"`. A cell is kept if it has one of the values of each column.
    genes_in
        `"rows"` or `"columns"`, for a text table whose names do not tell.
    min_counts
        Leave out the barcodes with fewer counts. By default all are kept, unless most are nearly
        empty, which stops the run.
    preset
        `"default"`, or `"paper"` for SAMap as published.
    features
        Gene weights from `"sam"`, the default, or `"triku"`.
    k
        Edges from each cell to each other species; 20 by default.
    iterations
        Rounds of alignment; 3 by default.
    resolution
        Of the Leiden clusters that shape each cell's neighbourhood; 3 by default.
    neighborhoods
        A column of clusters that shape the neighbourhoods instead.
    reference
        A species. The others are aligned to it, and not to each other.
    sample_size
        A larger atlas is aligned through a sample of this many cells; 10,000 by default.
    graph_only
        Leave out the UMAP and the null.
    rng
        Seed or generator.
    threads
        Threads to use; by default, one for each core.
    scheduler
        A Dask client, or its scheduler's address.
    max_memory
        The gigabytes that the run may take, in place of what the machine seems to have.
    out
        An h5ad file to stream the result to. It is then returned backed.
    cache
        A folder in which searches, prepared atlases and pairs are kept for the next run.
    hits_out
        A folder to write the search's hits to, as BLAST tables.

    Returns
    -------
    One AnnData of all cells and genes, with the stitched graph in `obsp["stitched"]`.
    """
    names = check_species(atlases, "atlases")
    parameters = parameters_of(
        preset,
        features=features,
        k=k,
        iterations=iterations,
        resolution=resolution,
        sample_size=sample_size,
    )
    check_count(threads, "--threads")
    check_engine(engine)
    if reference not in (None, *names):
        raise unknown("species", reference, names, "the atlases")
    per_atlas = {
        "labels": labels,
        "batch": batch,
        "embedding": embedding,
        "layer": layer,
        "values": values,
        "obs": obs,
        "subset": subset,
        "genes_in": genes_in,
        "min_counts": min_counts,
        "neighborhoods": neighborhoods,
    }
    request = Request(
        atlases,
        {option: per_species(value, names, option) for option, value in per_atlas.items()},
        homology,
        sequences,
        gene_map,
        ReadOptions(evalue, eggnog_level, weight_column, table_species or {}),
        engine,
        preset,
        parameters,
        reference,
        graph_only,
        seed_of(rng),
        max_memory,
        out=optional_path(out),
        cache=optional_path(cache),
        hits_out=optional_path(hits_out),
    )
    if request.out is not None:
        output.check_outputs([request.out], [atlases, homology, sequences, gene_map, obs])
    with use_scheduler(scheduler, threads):
        return run(request)
