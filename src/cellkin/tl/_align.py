"""The main job: from atlases and homology to one stitched graph."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from cellkin import keys
from cellkin.core.alignment import align_pair
from cellkin.core.atlas import Prepared, prepare
from cellkin.core.layout import umap
from cellkin.core.parameters import Parameters
from cellkin.core.threads import map_threads, use_threads
from cellkin.errors import InputError, unknown
from cellkin.homology.engines import check_engine
from cellkin.homology.files import DEFAULT_EVALUE, ReadOptions
from cellkin.homology.sources import Evidence, Homology
from cellkin.io import output, result
from cellkin.io.formats import Source
from cellkin.io.text import PathLike
from cellkin.options import PerSpecies, Seed, check_count, check_species, parameters_of, seed_of
from cellkin.progress import stage
from cellkin.tl import inputs
from cellkin.tl.assembly import add_null, assemble


def align(
    atlases: Mapping[str, Source],
    homology: Homology = None,
    *,
    sequences: Mapping[str, PathLike] | None = None,
    engine: str = "builtin",
    gene_map: Mapping[str, PathLike | pd.DataFrame] | None = None,
    eggnog_level: str | None = None,
    weight_column: str | None = None,
    evalue: float = DEFAULT_EVALUE,
    labels: PerSpecies[str] = None,
    batch: PerSpecies[str] = None,
    embedding: PerSpecies[str] = None,
    layer: PerSpecies[str] = None,
    values: PerSpecies[str] = None,
    obs: PerSpecies[PathLike | pd.DataFrame] = None,
    subset: PerSpecies[str | Sequence[str]] = None,
    genes_in: PerSpecies[str] = None,
    preset: str = "default",
    features: str | None = None,
    k: int | None = None,
    iterations: int | None = None,
    resolution: float | None = None,
    neighborhoods: PerSpecies[str] = None,
    reference: str | None = None,
    graph_only: bool = False,
    rng: Seed = 0,
    threads: int | None = None,
    out: PathLike | None = None,
    cache: PathLike | None = None,
) -> ad.AnnData:
    """Map the cells of two or more species onto each other."""
    names = check_species(atlases, "atlases")
    parameters = parameters_of(
        preset, features=features, k=k, iterations=iterations, resolution=resolution
    )
    seed = seed_of(rng)
    check_count(threads, "--threads")
    check_engine(engine)
    if reference not in (None, *names):
        raise unknown("species", reference, names, "the atlases")
    if out is not None:
        output.check_outputs([Path(out)], [atlases, homology, sequences, gene_map, obs])
    with use_threads(threads):
        with stage("Reading inputs"):
            options = ReadOptions(evalue, eggnog_level, weight_column)
            evidence = Evidence.read(names, options, homology, sequences, gene_map)
            species = inputs.read_species(
                atlases,
                evidence,
                labels=labels,
                batch=batch,
                embedding=embedding,
                layer=layer,
                values=values,
                obs=obs,
                subset=subset,
                genes_in=genes_in,
                neighborhoods=neighborhoods,
            )
        with stage("Linking genes"):
            folder = None if cache is None else Path(cache)
            graphs = inputs.gene_graphs(
                evidence, species, inputs.pairs_to_align(species, reference), engine, folder
            )
        with stage("Preparing atlases"):
            ready = map_threads(lambda one: _prepare(one, parameters, seed), species.values())
            prepared = dict(zip(names, ready, strict=True))
        with stage("Aligning"):
            aligned = {
                (a, b): align_pair(prepared[a], prepared[b], graph, parameters)
                for (a, b), graph in graphs.items()
            }
        with stage("Stitching"):
            joint = assemble(species, prepared, graphs, aligned, parameters)
            joint.uns[keys.RUN]["parameters"] |= {"preset": preset, "seed": seed, "evalue": evalue}
        if not graph_only:
            with stage("Null"):
                add_null(joint, prepared, graphs, seed)
            with stage("UMAP"):
                joint.obsm[keys.UMAP] = umap(joint.obsp[keys.GRAPH], np.random.default_rng(seed))
    expression = [one.atlas.expression for one in species.values()]
    if out is None:
        joint.X = result.joint_expression(expression)
        return joint
    with stage("Writing the result"):
        result.write_result(joint, expression, Path(out))
    return result.open_result(out)


def _prepare(one: inputs.Species, parameters: Parameters, seed: int) -> Prepared:
    expression = one.atlas.expression
    try:
        return prepare(expression, expression.filled, parameters, seed, one.hints)
    except InputError as error:
        raise InputError(f"In {one.atlas.who}: {error}") from error
