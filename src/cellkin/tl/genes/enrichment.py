"""Enrichment of each match's genes in the user's gene sets."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import account, keys
from cellkin.core.stats.p_values import false_discovery_rates
from cellkin.errors import InputError, examples
from cellkin.homology.formats.gene_sets import GeneSets, read_gene_sets
from cellkin.homology.formats.hits import ReadOptions
from cellkin.homology.ids.catalog import Catalog, place_checked
from cellkin.homology.sources import Fastas, GeneMaps, HomologyInputs
from cellkin.options import listed
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison, remembered
from cellkin.tl.genes.markers import type_sums
from cellkin.tl.genes.pairs import all_gene_pairs
from cellkin.tl.tables import stack
from cellkin.tl.types.scores import MATCH, both_ways

MIN_SET = 3  # a smaller set cannot reach significance, and only dilutes the q-values
MIN_CELLS = 3  # a gene in fewer can never be a marker
GENES_LISTED = 20
_COLUMNS = (
    "species type other_species other_type gene_set "
    "n_genes n_in_set n_background fold p_value q_value genes"
)


def enrichment(
    joint: Joint,
    gene_sets: GeneSets | Sequence[GeneSets],
    labels: Labels = None,
    *,
    species: str | None = None,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
) -> pd.DataFrame:
    """Test which gene sets the genes of each match's gene pairs fall into.

    The background is the genes that could have been found: those expressed in three cells or more,
    with such a homolog in the other species. The test is hypergeometric.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.
    gene_sets
        A GMT, GMX or GAF file, a table of sets and genes such as msigdbr's, an eggNOG-mapper file
        (for its GO terms and COG categories), or a dict of lists. Several may be given as a list.
    species
        Whose genes the sets name. By default, each set is tested in the species that it matches.
    sequences, gene_map
        As for `ck.homology.read`, to translate the sets' ids.

    Returns
    -------
    A row for each match and set that share a gene, most significant first: `species`, `type`,
    `other_species`, `other_type`, `gene_set`; `n_genes` shared, `n_in_set` and `n_background`;
    `fold`; `p_value`; `q_value` within the match; and the first of the shared `genes`.
    """
    comparison = as_comparison(joint, labels)
    homologs = HomologyInputs.read(comparison.species, ReadOptions(), None, sequences, gene_map)
    catalogs = comparison.catalogs(homologs)
    among = [catalogs[comparison.check_species(species)]] if species else list(catalogs.values())
    members = pd.concat([_members(source, among) for source in listed(gene_sets)]).drop_duplicates()
    tables = [
        table for name, own in members.groupby("species") for table in _tests(comparison, name, own)
    ]
    return stack(tables, _COLUMNS).sort_values("p_value", kind="stable", ignore_index=True)


def _members(source: GeneSets, catalogs: list[Catalog]) -> pd.DataFrame:
    """Each `set` and `gene`, in the `species` that the set's names match best."""
    names, members = read_gene_sets(source)
    catalogs = sorted(catalogs, key=lambda catalog: -catalog.best(names).count)
    place_checked(names, catalogs[0], [])
    all_sets = members["set"].unique()
    if 2 * catalogs[0].count_known(all_sets) > len(all_sets) > MIN_SET:
        raise InputError(
            f"The sets of {names.source} are named like genes. If each column is "
            "a set, end the file's name in .gmx. If each row is a gene, title the columns 'gene' and 'set'."
        )
    catalogs = catalogs[:1] + [one for one in catalogs[1:] if one.best(names).exact]
    parts, taken = [], np.zeros(len(names.names), bool)
    for catalog in catalogs:
        places = catalog.place(names, any_case=len(catalogs) == 1)
        own = members.assign(species=catalog.species, gene=places[members["entry"]])
        own = own.assign(new=(own["gene"] >= 0) & ~taken[own["entry"]])
        # A GMT file may lack its column of descriptions.
        described = own["entry"][own["unsure"] & (own["gene"] >= 0)].nunique() <= own[
            "unsure"
        ].sum() / (2 * len(catalogs))
        own = own[(own["gene"] >= 0) & ~(own["unsure"] & described)]
        parts.append(own[own.groupby("set")["new"].transform("sum") >= MIN_SET])
        taken[parts[-1]["entry"]] = True
    found = pd.concat(parts)[["species", "set", "gene"]]
    unused = all_sets[~pd.Index(all_sets).isin(found["set"])]
    why = f"with under {MIN_SET} genes of an atlas ({examples(unused, 10)})"
    account.note(names.source, "gene sets", len(all_sets), {why: len(unused)})
    return found


def _tests(comparison: Comparison, species: str, members: pd.DataFrame) -> Iterator[pd.DataFrame]:
    genes = comparison.genes(species)
    codes, names = pd.factorize(members["set"])
    sets = csr_array((np.ones(len(codes), int), (codes, members["gene"])), (len(names), len(genes)))
    ids, symbols = (comparison.gene_names[key][genes] for key in (keys.GENE, keys.SYMBOL))
    pairs = both_ways(all_gene_pairs(comparison))
    matches = pairs[pairs["species_a"] == species].groupby(MATCH, sort=False)
    for (_, own_type, other, other_type), rows in matches:
        background = _background(comparison, species, other)
        chosen = pd.Index(ids).get_indexer(rows["gene_a"].unique())
        table = _test(sets, names.to_numpy(), chosen[background[chosen]], background, symbols)
        yield table.assign(
            species=species, type=own_type, other_species=other, other_type=other_type
        )


@remembered
def _background(comparison: Comparison, species: str, other: str) -> np.ndarray:
    own, theirs = (
        type_sums(comparison, name).n_expressing >= MIN_CELLS for name in (species, other)
    )
    edges = comparison.homologs(species, other)
    return own & np.isin(np.arange(len(own)), edges["a"][theirs[edges["b"]]])


def _test(
    sets: csr_array,
    names: np.ndarray,
    chosen: np.ndarray,
    background: np.ndarray,
    symbols: np.ndarray,
) -> pd.DataFrame:
    from scipy.stats import hypergeom  # slow to import

    sizes, total = sets @ background.astype(int), background.sum()
    tested = np.flatnonzero(sizes >= MIN_SET)
    hits, sizes = sets[tested][:, chosen].sorted_indices(), sizes[tested]
    shared = np.diff(hits.indptr)
    p_values = hypergeom.sf(shared - 1, total, sizes, len(chosen))
    columns = {
        "gene_set": names[tested],
        "n_genes": shared,
        "n_in_set": sizes,
        "n_background": total,
        "fold": shared * total / (sizes * max(len(chosen), 1)),
        "p_value": p_values,
        "q_value": false_discovery_rates(p_values),
    }
    listed = (
        hits.indices[start:stop][:GENES_LISTED]
        for start, stop in pairwise(hits.indptr)
        if stop > start
    )
    return pd.DataFrame(columns)[shared > 0].assign(
        genes=[", ".join(symbols[chosen[own]]) for own in listed]
    )
