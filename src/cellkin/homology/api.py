"""The public functions of `ck.homology`."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import pandas as pd
from anndata import AnnData

from cellkin.core.compute.scheduler import use_scheduler
from cellkin.errors import InputError
from cellkin.homology.formats import long_table
from cellkin.homology.formats.hits import DEFAULT_EVALUE, ReadOptions
from cellkin.homology.formats.links import NameTable
from cellkin.homology.ids.catalog import Catalog
from cellkin.homology.search.engines import check_engine
from cellkin.homology.sources import Fastas, GeneMaps, Homology, HomologyInputs
from cellkin.io.atlas.reading import name_columns
from cellkin.io.store.cache import Cache
from cellkin.io.tables.text import PathLike
from cellkin.options import check_count, check_species, optional_path

type Genes = Mapping[str, Iterable[str] | pd.DataFrame | AnnData]


def read(
    path: Homology,
    *,
    genes: Genes | None = None,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
    evalue: float = DEFAULT_EVALUE,
    eggnog_level: str | None = None,
    weight_column: str | None = None,
    table_species: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read homology from tables of any supported kind.

    Parameters
    ----------
    path
        A file or folder, a list of them, or a dict of them by pair of species.
    genes
        Each species' genes: a list of ids, `var`, or the atlas. With them, the table comes back in
        these ids. Without them it keeps the file's ids, and `ck.tl.align` matches those.
    sequences
        Each species' FASTA file, whose headers translate the table's ids. Needs `genes`.
    gene_map
        Each species' table, dict, GTF or GFF3 that translates ids to genes. Needs `genes`.
    evalue
        Hits at or above this E-value are dropped.
    eggnog_level
        Taxonomic level of eggNOG groups. By default, that with the most groups in common.
    weight_column
        Column of weights in a plain table, if it is not called `bit_score`, `score` or `weight`.
    table_species
        What the tables call a species, as the title of a column or in a column of species. It is
        needed only where two species' genes have the same names, as those of mouse and rat do.

    Returns
    -------
    A row for each pair: `species_a`, `gene_a`, `species_b`, `gene_b`, `bit_score` (NaN if the
    table has none) and, if the table has it, `homology_type`. Without `genes`, each gene's other
    names follow in columns that start with `name`.
    """
    if genes is None and (sequences or gene_map or table_species):
        raise InputError(
            "sequences=, gene_map= and table_species= find genes, so they need genes= too."
        )
    species = [] if genes is None else check_species(genes, "lists of genes")
    options = ReadOptions(evalue, eggnog_level, weight_column, table_species or {})
    homologs = HomologyInputs.read(species, options, path, sequences, gene_map)
    return _table(homologs, _catalogs(homologs, genes))


def search(
    sequences: Fastas,
    *,
    genes: Genes | None = None,
    gene_map: GeneMaps | None = None,
    engine: str = "builtin",
    evalue: float = DEFAULT_EVALUE,
    threads: int | None = None,
    scheduler: Any = None,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Find homologs by searching every two species' sequences against each other.

    Parameters
    ----------
    sequences
        Each species' FASTA file of proteins or transcripts, or a list of such files.
    genes, gene_map, evalue
        As for `read`. Ids are matched before the search starts.
    engine
        `"builtin"`, or `"diamond"`, `"mmseqs"` or `"blast"` from PATH.
    threads
        Threads to use; by default, one for each core.
    scheduler
        A Dask client, or its scheduler's address, to run blocks of the built-in search on.
    out
        A folder to write the hit tables to. A search that was kept there before is reused.

    Returns
    -------
    The pairs that were found in both directions, as `read` returns them.
    """
    species = check_species(sequences, "FASTA files")
    if genes is None and gene_map:
        raise InputError("gene_map= translates ids to genes, so it needs genes= too.")
    if genes is not None and set(genes) != set(species):
        raise InputError(f"genes= names {list(genes)}, but the sequences are of {species}.")
    check_engine(engine)
    check_count(threads, "--threads")
    cache = Cache(folder := optional_path(out))
    with use_scheduler(scheduler, threads):
        homologs = HomologyInputs.read(species, ReadOptions(evalue), None, sequences, gene_map)
        catalogs = _catalogs(homologs, genes)
        homologs.search(list(combinations(species, 2)), engine, cache, folder)
        cache.prune()
        return _table(homologs, catalogs)


def _catalogs(homologs: HomologyInputs, genes: Genes | None) -> dict[str, Catalog]:
    catalogs = {}
    for species, given in (genes or {}).items():
        var = given.var if isinstance(given, AnnData) else given
        var = var if isinstance(var, pd.DataFrame) else pd.DataFrame(index=list(var))
        catalogs[species] = homologs.catalog(species, name_columns(var[~var.index.duplicated()]))
    if catalogs:
        homologs.check_sequences(catalogs)
    return catalogs


def _table(homologs: HomologyInputs, catalogs: dict[str, Catalog]) -> pd.DataFrame:
    if not catalogs:
        return long_table.unresolved_table(homologs.all_files())
    ids = {name: NameTable(name, one.genes.iloc[:, :1], "") for name, one in catalogs.items()}
    tables = [
        long_table.pair_table(
            homologs.resolve((catalogs[a], catalogs[b]), catalogs), ids[a], ids[b]
        )
        for a, b in combinations(catalogs, 2)
    ]
    homologs.note_unused()
    return pd.concat(tables, ignore_index=True)
