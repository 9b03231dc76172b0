"""The commands and their options. The work is imported inside each, to keep `--help` quick."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from cellkin import __version__, keys
from cellkin.cli import arguments
from cellkin.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Command(TyperCommand):
    """Refuses an option that takes one value and is given twice, of which the last would win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for option, count in given.items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[-1]} is given {count} times, and takes one value.")
        return super().parse_args(ctx, args)


def _option(metavar: str, text: str, *names: str) -> Any:
    # A shell leaves the ~ of --out=~/results as it is.
    expand = (lambda path: path and Path(path).expanduser()) if "--out" in names else None
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, callback=expand)


LAYER = _option("X|raw|NAME", "Slot to read. Default: the counts.")
VALUES = _option("counts|log", "What the values are, if unclear.")
GENES_IN = _option("rows|columns", "Where a text table has its genes.")
OBS = _option("SPECIES=TABLE", "Cell annotations to join.")
MIN_COUNTS = _option("N", "Leave out barcodes with fewer counts.")
SUBSET = _option("COLUMN:VALUE", "Use only these cells.")

Many = list[str] | None
Folder = Annotated[Path, _option("DIR", "Folder to write to.", "-o", "--out")]
Threads = Annotated[int | None, _option("N", "Threads to use. Default: all cores.")]
Seed = Annotated[int, _option("N", "Seed for everything random. Default: 0.")]
Engine = Annotated[
    str, _option("builtin|diamond|mmseqs|blast", "Search program. Default: builtin.")
]
Evalue = Annotated[float, _option("X", "Keep hits under this E-value. Default: 1e-6.")]
GeneMap = Annotated[Many, _option("SPECIES=FILE", "Table, GTF or GFF3 from ids to genes.")]
Scheduler = Annotated[str | None, _option("ADDRESS", "A Dask scheduler to run on.")]
Labels = Annotated[Many, _option("COLUMN", "Cell types. Default: Leiden clusters.")]
Sample = Annotated[Many, _option("COLUMN", "Donors, to test differences between species.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cellkin {__version__}")
        raise typer.Exit


@app.callback()
def cellkin(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Map single-cell atlases across species."""


@app.command("map", cls=Command)
def map_command(
    atlases: Annotated[list[str], typer.Argument(metavar="SPECIES=ATLAS", show_default=False)],
    out: Folder,
    sequences: Annotated[
        Many, _option("SPECIES=FASTA", "Proteins or transcripts to search.")
    ] = None,
    engine: Engine = "builtin",
    homology: Annotated[
        Many, _option("[A:B=]PATH|same", "Homology tables or their folder, in place of a search.")
    ] = None,
    evalue: Evalue = 1e-6,
    gene_map: GeneMap = None,
    eggnog_level: Annotated[str | None, _option("TAXON", "Level of eggNOG groups.")] = None,
    weight_column: Annotated[str | None, _option("COLUMN", "Weights in a plain table.")] = None,
    table_species: Annotated[
        Many, _option("SPECIES=NAME", "What the tables call a species, if unclear.")
    ] = None,
    labels: Labels = None,
    sample: Sample = None,
    batch: Annotated[Many, _option("COLUMN", "Batches to correct for.")] = None,
    embedding: Annotated[Many, _option("KEY", "Your own corrected embedding, in obsm.")] = None,
    layer: Annotated[Many, LAYER] = None,
    values: Annotated[Many, VALUES] = None,
    obs: Annotated[Many, OBS] = None,
    subset: Annotated[Many, SUBSET] = None,
    genes_in: Annotated[Many, GENES_IN] = None,
    min_counts: Annotated[Many, MIN_COUNTS] = None,
    preset: Annotated[str, _option("default|paper", "paper is SAMap as published.")] = "default",
    features: Annotated[str | None, _option("sam|triku", "Gene weights. Default: sam.")] = None,
    k: Annotated[
        int | None, _option("N", "Cross-species edges per cell. Default: 20.", "--k")
    ] = None,
    iterations: Annotated[int | None, _option("N", "Rounds of alignment. Default: 3.")] = None,
    resolution: Annotated[float | None, _option("X", "Leiden resolution. Default: 3.")] = None,
    neighborhoods: Annotated[
        Many, _option("COLUMN", "Your own clusters, to shape neighbourhoods.")
    ] = None,
    reference: Annotated[
        str | None, _option("SPECIES", "Align the others to this one only.")
    ] = None,
    sample_size: Annotated[
        int | None, _option("N", "Cells per atlas to learn on. Default: 10000.")
    ] = None,
    graph_only: Annotated[
        bool, typer.Option("--graph-only", help="Write only result.h5ad, without UMAP or null.")
    ] = False,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
    max_memory: Annotated[
        float | None, _option("GB", "Memory that the run may take. Default: what is free.")
    ] = None,
) -> None:
    """Map atlases, and find the cell types that match.

    Options about an atlas apply to every species, or to one as SPECIES=VALUE, and can be repeated.
    """
    from cellkin.cli.actions import map_atlases

    files = arguments.named(atlases, "ATLAS")
    species = list(files)
    per_atlas = {
        "sequences": sequences,
        "gene_map": gene_map,
        "labels": labels,
        "sample": sample,
        "batch": batch,
        "embedding": embedding,
        "layer": layer,
        "values": values,
        "obs": obs,
        "genes_in": genes_in,
        "neighborhoods": neighborhoods,
        "subset": subset,
        "min_counts": min_counts,
        "table_species": table_species,
    }
    map_atlases(
        files,
        out,
        homology=arguments.by_pair(homology, species),
        engine=engine,
        evalue=evalue,
        eggnog_level=eggnog_level,
        weight_column=weight_column,
        preset=preset,
        features=features,
        k=k,
        iterations=iterations,
        resolution=resolution,
        reference=reference,
        sample_size=sample_size,
        scheduler=scheduler,
        max_memory=max_memory,
        graph_only=graph_only,
        rng=seed,
        threads=threads,
        **arguments.by_species(species, **per_atlas),
    )


@app.command(cls=Command)
def report(
    result: Annotated[Path, typer.Argument(metavar="RESULT.h5ad", show_default=False)],
    out: Folder,
    labels: Annotated[Many, _option("COLUMN", "Cell types. Default: as for map.")] = None,
    sample: Sample = None,
    orthologs: Annotated[Many, _option("[A:B=]PATH", "Orthologs. Default: best hits.")] = None,
    gene_sets: Annotated[
        Many, _option("PATH", "Gene sets to test, such as a GMT or GAF file.")
    ] = None,
    sequences: Annotated[Many, _option("SPECIES=FASTA", "Headers that translate ids.")] = None,
    gene_map: GeneMap = None,
    threads: Threads = None,
) -> None:
    """Write the tables and report of a saved result."""
    from cellkin.cli.actions import write_report
    from cellkin.io.store.result import open_result

    joint = open_result(result)
    species = list(joint.uns[keys.RUN]["species"])
    per_atlas = {"labels": labels, "sample": sample, "sequences": sequences, "gene_map": gene_map}
    write_report(
        joint,
        out,
        orthologs=arguments.by_pair(orthologs, species) or None,
        gene_sets=gene_sets or None,
        threads=threads,
        **arguments.by_species(species, **per_atlas),
    )


@app.command(cls=Command)
def project(
    result: Annotated[Path, typer.Argument(metavar="RESULT.h5ad", show_default=False)],
    atlases: Annotated[list[str], typer.Argument(metavar="SPECIES=ATLAS", show_default=False)],
    out: Folder,
    labels: Annotated[
        Many, _option("COLUMN", "The result's cell types. Default: as for map.")
    ] = None,
    gene_map: GeneMap = None,
    layer: Annotated[Many, LAYER] = None,
    values: Annotated[Many, VALUES] = None,
    obs: Annotated[Many, OBS] = None,
    subset: Annotated[Many, SUBSET] = None,
    genes_in: Annotated[Many, GENES_IN] = None,
    min_counts: Annotated[Many, MIN_COUNTS] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Place new cells in a saved result, and label them. The result is not changed."""
    from cellkin.cli.actions import project_cells
    from cellkin.io.store.result import open_result

    joint, files = open_result(result), arguments.named(atlases, "ATLAS")
    per_atlas = {
        "gene_map": gene_map,
        "layer": layer,
        "values": values,
        "obs": obs,
        "genes_in": genes_in,
        "subset": subset,
        "min_counts": min_counts,
    }
    project_cells(
        joint,
        files,
        out,
        **arguments.by_species(list(joint.uns[keys.RUN]["species"]), labels=labels),
        rng=seed,
        threads=threads,
        **arguments.by_species(list(files), **per_atlas),
    )


@app.command(cls=Command)
def homology(
    sequences: Annotated[list[str], typer.Argument(metavar="SPECIES=FASTA", show_default=False)],
    out: Folder,
    engine: Engine = "builtin",
    evalue: Evalue = 1e-6,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Search sequences for homologs, and write BLAST tables."""
    from cellkin.homology import search

    files = arguments.all_named(sequences, "FASTA")
    pairs = search(
        files, engine=engine, evalue=evalue, threads=threads, scheduler=scheduler, out=out
    )
    for (a, b), count in pairs.groupby(["species_a", "species_b"], sort=False).size().items():
        print(f"{a} and {b}: {count:,} pairs of sequences found in both directions")
    print(f"Map with: --homology {out}")


@app.command(cls=Command)
def select(
    atlas: Annotated[Path, typer.Argument(metavar="ATLAS", show_default=False)],
    out: Annotated[Path, _option("GENES.csv", "Table to write.", "-o", "--out")],
    n_genes: Annotated[
        int | None, _option("N", "Genes to select. Default: up to the knee.")
    ] = None,
    layer: Annotated[str | None, LAYER] = None,
    values: Annotated[str | None, VALUES] = None,
    genes_in: Annotated[str | None, GENES_IN] = None,
    min_counts: Annotated[int | None, MIN_COUNTS] = None,
    batch: Annotated[str | None, _option("COLUMN", "Score genes within each batch.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Rank an atlas's genes with triku."""
    from cellkin.cli.actions import select_genes

    slot = {"layer": layer, "values": values, "genes_in": genes_in, "min_counts": min_counts}
    select_genes(atlas, out, slot, n_genes=n_genes, batch=batch, rng=seed, threads=threads)


@app.command(cls=Command)
def demo(out: Folder) -> None:
    """Map the human and mouse pancreas that ship with cellkin."""
    from cellkin.cli.actions import map_atlases

    data = Path(__file__).parents[1] / "demo"
    atlases = {species: str(data / f"{species}.h5ad") for species in ("human", "mouse")}
    sequences = {species: data / f"{species}.fa.gz" for species in atlases}
    map_atlases(atlases, out, sequences=sequences, labels="cell_type")
