"""The stages of a run, from atlases and homology to one result."""

import anndata as ad

from cellkin import account
from cellkin.core.compute.threads import map_threads
from cellkin.homology.sources import HomologyInputs
from cellkin.io.atlas.counts import Expression
from cellkin.io.store import result
from cellkin.io.store.cache import Cache
from cellkin.pipeline import inputs
from cellkin.pipeline.assembly import Assembly
from cellkin.pipeline.memory import check_memory
from cellkin.pipeline.request import Request, record_account, record_request
from cellkin.pipeline.tasks import Tasks
from cellkin.progress import stage


def run(request: Request) -> ad.AnnData:
    """Make the result: in memory, or in a file that is then opened backed."""
    with account.kept() as entries:
        joint, expression = _without_expression(request)
    record_account(joint, entries)
    return result.with_expression(joint, expression, request.out)


def _without_expression(request: Request) -> tuple[ad.AnnData, list[Expression]]:
    names, parameters, seed = list(request.atlases), request.parameters, request.seed
    pairs = inputs.pairs_among(names, request.reference)
    cache = Cache(request.cache)
    with stage("Reading inputs"):
        homologs = HomologyInputs.read(
            names, request.reading, request.homology, request.sequences, request.gene_map
        )
        species = inputs.open_species(request.atlases, homologs, pairs, request.per_atlas)
        homologs.check_served(pairs)
        counts = [one.atlas.counts for one in species.values()]
        check_memory(counts, len(pairs), parameters, request.out is not None, request.max_memory)
        expression = map_threads(lambda one: one.atlas.expression, species.values())
    with stage("Linking genes"):
        graphs = inputs.gene_graphs(
            homologs, species, request.reference, request.engine, cache, request.hits_out
        )
    tasks = Tasks(species, parameters, seed, cache)
    with stage("Preparing atlases"):
        prepared, placed = tasks.prepare()
    with stage("Aligning"):
        aligned = tasks.align(prepared, graphs)
    with stage("Stitching"):
        assembly = Assembly(species, prepared, placed, graphs, aligned, parameters)
        joint = assembly.result()
        record_request(joint, request, species)
    if not request.graph_only:
        with stage("Null"):
            assembly.add_null(joint, seed)
        with stage("UMAP"):
            assembly.add_umap(joint, seed)
    cache.prune()
    return joint, expression
