"""The genes behind each match."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellkin.core.stats.markers import Markers
from cellkin.errors import InputError
from cellkin.homology.sources import Fastas, GeneMaps, Homology
from cellkin.options import per_species
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison, remembered
from cellkin.tl.genes.markers import type_markers, type_sums
from cellkin.tl.genes.orthologs import among, find_orthologs
from cellkin.tl.tables import explained, gene_columns, stack
from cellkin.tl.types.scores import MATCH, matched_pairs, why_no_genes


def gene_pairs(
    joint: Joint,
    labels: Labels = None,
    *,
    types: dict[str, str] | None = None,
    against: dict[str, Sequence[str]] | None = None,
    orthologs: Homology = None,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
) -> pd.DataFrame:
    """Find the homologs that mark both types of each match.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.
    types
        A type for each of two species, such as `{"human": "beta", "mouse": "beta"}`, to compare
        whether they match or not. By default, every match.
    against
        With `types`, the sister types to contrast each with, such as `{"human": ["alpha", "delta"]}`.
        By default, a type is contrasted with all other cells of its atlas.
    orthologs, sequences, gene_map
        As for `paralog_substitutions`.

    Returns
    -------
    A row for each gene pair of each match: `species_a`, `type_a`, `gene_a`, `symbol_a`, the same
    for `b`; `score`, the geometric mean of `effect_a` and `effect_b` (see `markers`); `correlation`;
    `bit_score`; `q_value_a` and `q_value_b`; `specificity`, the share of the genes' expression that
    the other cells lack; and whether they are `orthologs`. Rows are sorted by score times specificity.
    """
    comparison = as_comparison(joint, labels)
    if types is None and against:
        raise InputError("against= needs types=, the two types to contrast with their sisters.")
    why = "no homologs are significant markers of both types"
    if types is None:
        table, why = all_gene_pairs(comparison), why_no_genes(comparison, why)
    elif len(types) != 2:
        raise InputError("types= takes one type for each of two species.")
    else:
        comparison.check_aligned(*types)
        sisters = per_species(against or {}, list(types), "against")
        sides = [(name, str(own)) for name, own in types.items()]
        found = [_contrast(comparison, name, own, sisters[name]) for name, own in sides]
        table = _pairs_of(comparison, sides, found)
    known, flags = (
        find_orthologs(comparison, orthologs, sequences, gene_map),
        np.zeros(len(table), bool),
    )
    for (a, b), rows in table.groupby(["species_a", "species_b"]).indices.items():
        flags[rows] = among(table.iloc[rows], known.between(a, b))
    return explained(table.drop(columns=["a", "b"]).assign(orthologs=flags), "gene pairs", why)


@remembered
def all_gene_pairs(comparison: Comparison) -> pd.DataFrame:
    """The gene pairs of every match, with the genes' places in `a` and `b`."""
    tables = []
    for a, type_a, b, type_b in matched_pairs(comparison)[MATCH].to_numpy():
        sides = [(a, type_a), (b, type_b)]
        tables.append(
            _pairs_of(comparison, sides, [type_markers(comparison, *side) for side in sides])
        )
    return stack(tables, _PAIR_COLUMNS)


_PAIR_COLUMNS = (
    "species_a type_a gene_a symbol_a species_b type_b gene_b symbol_b score correlation bit_score "
    "effect_a effect_b q_value_a q_value_b specificity a b"
)


def _contrast(
    comparison: Comparison, species: str, name: str, sisters: Sequence[str] | None
) -> Markers:
    if not sisters:
        return type_markers(comparison, species, name)
    types = comparison.types[species]
    codes = {types.code(str(one)) for one in ([sisters] if isinstance(sisters, str) else sisters)}
    return type_sums(comparison, species).contrast(
        types.code(name), sorted(codes - {types.code(name)})
    )


def _pairs_of(
    comparison: Comparison, sides: list[tuple[str, str]], found: list[Markers]
) -> pd.DataFrame:
    edges = comparison.homologs(sides[0][0], sides[1][0])
    edges = edges[found[0].enriched[edges["a"]] & found[1].enriched[edges["b"]]]
    columns, means = {name: column.to_numpy() for name, column in edges.items()}, []
    for end, (species, name), markers in zip("ab", sides, found, strict=True):
        genes = columns[end]
        columns |= {f"species_{end}": species, f"type_{end}": name}
        columns |= gene_columns(comparison, species, genes, (f"gene_{end}", f"symbol_{end}"))
        columns |= {
            f"effect_{end}": markers.effect[genes],
            f"q_value_{end}": markers.q_value[genes],
        }
        means.append(markers.mean[genes])
    score = np.sqrt(columns["effect_a"] * columns["effect_b"])
    specificity = score / np.sqrt(means[0] * means[1])
    table = pd.DataFrame(columns).assign(score=score, specificity=specificity)
    order = np.argsort(-score * specificity, kind="stable")
    return table[_PAIR_COLUMNS.split()].iloc[order].reset_index(drop=True)
