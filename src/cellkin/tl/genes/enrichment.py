"""Enrichment of each match's genes in the user's gene sets."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import keys
from cellkin.core.stats.p_values import false_discovery_rates
from cellkin.homology.formats.files import ReadOptions
from cellkin.homology.formats.gene_sets import GeneSets, read_gene_sets
from cellkin.homology.ids.catalog import check_side
from cellkin.homology.sources import Fastas, GeneMaps, HomologyInputs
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
    gene_sets: GeneSets,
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
        A GMT file, an eggNOG-mapper file (for its GO terms and COG categories), or a dict of lists.
    species
        Whose genes the sets name. By default, the species that they match best.
    sequences, gene_map
        As for `ck.homology.read`, to translate the sets' ids.

    Returns
    -------
    A row for each match and set that share a gene, most significant first: `species`, `type`,
    `other_species`, `other_type`, `gene_set`; `n_genes` shared, `n_in_set` and `n_background`;
    `fold`; `p_value`; `q_value` within the match; and the first of the shared `genes`.
    """
    comparison = as_comparison(joint, labels)
    side, members = read_gene_sets(gene_sets)
    catalogs = comparison.catalogs(
        HomologyInputs.read(comparison.species, ReadOptions(), None, sequences, gene_map)
    )
    species = species or max(
        catalogs, key=lambda name: catalogs[name].matches(side)[0].overlap.count
    )
    catalog = catalogs[comparison.check_species(species)]
    check_side(side, catalog, [])
    members = members.assign(row=catalog.place(catalog.matches(side))[members["row"]])
    members = members[members["row"] >= 0].drop_duplicates()
    codes, names = pd.factorize(members["set"])
    sets = csr_array(
        (np.ones(len(codes), int), (codes, members["row"])), (len(names), len(catalog.genes))
    )

    pairs, tables = both_ways(all_gene_pairs(comparison)), []
    ids = pd.Index(comparison.gene_names[keys.GENE][comparison.genes(species)])
    symbols = comparison.gene_names[keys.SYMBOL][comparison.genes(species)]
    for (_, own_type, other, other_type), rows in pairs[pairs["species_a"] == species].groupby(
        MATCH, sort=False
    ):
        background = _background(comparison, species, other)
        chosen = ids.get_indexer(rows["gene_a"].unique())
        table = _test(sets, names.to_numpy(), chosen[background[chosen]], background, symbols)
        tables.append(
            table.assign(species=species, type=own_type, other_species=other, other_type=other_type)
        )
    return stack(tables, _COLUMNS).sort_values("p_value", kind="stable", ignore_index=True)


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
