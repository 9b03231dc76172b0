"""One gene's homologs, and its expression carried over to the other species."""

import numpy as np
import pandas as pd

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.tl.comparison import Comparison, Joint, as_comparison
from cellkin.tl.genes.shared import group_members
from cellkin.tl.tables import gene_columns, stack


def homologs(joint: Joint, gene: str, *, species: str | None = None) -> pd.DataFrame:
    """List one gene's homologs in every other species.

    Parameters
    ----------
    joint
        As for `type_scores`.
    gene
        The gene's id or symbol.
    species
        Its species, if several have a gene of that name.

    Returns
    -------
    A row for each homolog, closest first: `species`, `gene`, `symbol`, `bit_score`, `correlation`.
    """
    comparison, tables = as_comparison(joint), []
    species, place = comparison.find_gene(gene, species)
    for other in (b for a, b in comparison.directions() if a == species):
        edges = comparison.homologs(species, other)
        edges = edges[edges["a"] == place].sort_values("bit_score", ascending=False)
        tables.append(
            edges.assign(
                species=other,
                **gene_columns(comparison, other, edges["b"].to_numpy(), ("gene", "symbol")),
            )
        )
    return stack(tables, "species gene symbol bit_score correlation")


def closest_homologs(comparison: Comparison, gene: str) -> dict[str, int]:
    """A gene's place in the first species that has it, and that of its counterpart in each other."""
    among = [
        name
        for name in comparison.species
        if any(gene in n[comparison.genes(name)] for n in comparison.gene_names.values())
    ]
    species, place = comparison.find_gene(gene, among[0] if among else None)
    members, found = group_members(comparison), {species: place}
    group = members["group"].get(comparison.genes(species)[place])
    for row, other in members["species"][members["group"] == group].drop_duplicates().items():
        found.setdefault(other, int(np.searchsorted(comparison.genes(other), row)))
    for other in (b for a, b in comparison.directions() if a == species and b not in found):
        edges = comparison.homologs(species, other)
        if len(edges := edges[edges["a"] == place]):
            found[other] = int(edges["b"][edges["bit_score"].idxmax()])
    return found


def transfer_expression(joint: Joint, gene: str, *, species: str | None = None) -> pd.DataFrame:
    """Carry one gene's expression over to the cells of the other species.

    Parameters
    ----------
    joint, gene, species
        As for `homologs`.

    Returns
    -------
    A row for each cell, in the result's order: `species`, `cell`, `expression` and `alignment`.
    In the gene's own species, `expression` is what was measured. Elsewhere it is the weighted mean
    over the cell's matches, or NaN if it has none.
    """
    comparison = as_comparison(joint)
    species, place = comparison.find_gene(gene, species)
    measured = comparison.gene_values(species, np.array([place])).toarray().ravel()
    expression, alignment = np.full((2, comparison.joint.n_obs), np.nan)
    expression[comparison.cells(species)] = measured
    for other in (a for a, b in comparison.directions() if b == species):
        edges, cells = comparison.cross_edges(other, species), comparison.cells(other)
        alignment[cells] = comparison.alignment(other, species)
        expression[cells] = np.where(
            np.diff(edges.indptr) > 0, matrices.normalize_rows(edges) @ measured, np.nan
        )
    names = {key: comparison.joint.obs[key].to_numpy(object) for key in (keys.SPECIES, keys.CELL)}
    return pd.DataFrame(names | {"expression": expression, "alignment": alignment})
