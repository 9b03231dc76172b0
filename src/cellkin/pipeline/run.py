"""The stages of a run, from atlases and homology to one result."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata as ad

from cellkin import keys
from cellkin.core.compute.threads import map_threads
from cellkin.core.parameters import Parameters
from cellkin.homology.formats.files import ReadOptions
from cellkin.homology.sources import Fastas, GeneMaps, Homology, HomologyInputs
from cellkin.io.atlas.counts import Expression
from cellkin.io.atlas.formats import Source
from cellkin.io.store import result
from cellkin.io.store.cache import Cache
from cellkin.pipeline import inputs
from cellkin.pipeline.assembly import Assembly
from cellkin.pipeline.memory import check_memory
from cellkin.pipeline.tasks import Tasks
from cellkin.progress import stage


@dataclass(frozen=True)
class Request:
    """What the user asked for, once it is checked. `ck.tl.align` explains each part."""

    atlases: Mapping[str, Source]
    per_atlas: Mapping[str, Mapping[str, Any]]  # by option, and then by species
    homology: Homology
    sequences: Fastas | None
    gene_map: GeneMaps | None
    reading: ReadOptions
    engine: str
    preset: str
    parameters: Parameters
    reference: str | None
    graph_only: bool
    seed: int
    out: Path | None
    cache: Path | None


def run(request: Request) -> ad.AnnData:
    """Make the result: in memory, or in a file that is then opened backed."""
    joint, expression = _without_expression(request)
    if request.out is None:
        joint.X = result.joint_expression(expression)
        return joint
    with stage("Writing the result"):
        result.write_result(joint, expression, request.out)
    del joint  # makes room for reading it back
    return result.open_result(request.out)


def _without_expression(request: Request) -> tuple[ad.AnnData, list[Expression]]:
    names, parameters, seed = list(request.atlases), request.parameters, request.seed
    pairs = inputs.pairs_among(names, request.reference)
    cache = Cache(request.cache and request.cache / ".cache")
    with stage("Reading inputs"):
        homologs = HomologyInputs.read(
            names, request.reading, request.homology, request.sequences, request.gene_map
        )
        species = inputs.open_species(request.atlases, homologs, pairs, request.per_atlas)
        homologs.check_served(pairs)
        counts = [one.atlas.counts for one in species.values()]
        check_memory(counts, len(pairs), parameters, request.out is not None)
        expression = map_threads(lambda one: one.atlas.expression, species.values())
    with stage("Linking genes"):
        graphs = inputs.gene_graphs(
            homologs, species, request.reference, request.engine, request.cache
        )
    tasks = Tasks(species, parameters, seed, cache)
    with stage("Preparing atlases"):
        prepared, placed = tasks.prepare()
    with stage("Aligning"):
        aligned = tasks.align(prepared, graphs)
    with stage("Stitching"):
        assembly = Assembly(species, prepared, placed, graphs, aligned, parameters)
        joint = assembly.result()
        joint.uns[keys.RUN]["parameters"] |= {
            "preset": request.preset,
            "seed": seed,
            "evalue": request.reading.evalue,
        }
    if not request.graph_only:
        with stage("Null"):
            assembly.add_null(joint, seed)
        with stage("UMAP"):
            assembly.add_umap(joint, seed)
    cache.prune()
    return joint, expression
