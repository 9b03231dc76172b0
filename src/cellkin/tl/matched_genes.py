"""The genes behind each match: those that both types share, and those that diverged."""

import numpy as np
import pandas as pd

from cellkin.errors import InputError
from cellkin.tl.mapping import Joint, Labels, Mapping, as_mapping, remembered
from cellkin.tl.marker_genes import type_markers
from cellkin.tl.scores import MATCH, both_ways, matched_pairs
from cellkin.tl.tables import gene_columns, stack

MIN_DIVERGENT_EFFECT = 0.5
MAX_HOMOLOG_SHARE = 0.1  # of the gene's own effect
MIN_CELLS_FOR_ABSENCE = 10


def gene_pairs(
    joint: Joint, labels: Labels = None, *, types: dict[str, str] | None = None
) -> pd.DataFrame:
    """Find the homologs that mark both types of each match.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.
    types
        A type for each of two species, such as `{"human": "beta", "mouse": "beta"}`, to compare
        whether they match or not. By default, every match.

    Returns
    -------
    A row for each gene pair of each match, strongest first: `species_a`, `type_a`, `gene_a`,
    `symbol_a`, the same for `b`; `score`, the geometric mean of `effect_a` and `effect_b` (see
    `markers`); `correlation`; `bit_score`; `q_value_a` and `q_value_b`.
    """
    mapping = as_mapping(joint, labels)
    if types is None:
        return all_gene_pairs(mapping)
    if len(types) != 2:
        raise InputError("types= takes one type for each of two species.")
    (a, type_a), (b, type_b) = types.items()
    mapping.check_aligned(a, b)
    return _pairs_of(mapping, a, str(type_a), b, str(type_b))


@remembered
def all_gene_pairs(mapping: Mapping) -> pd.DataFrame:
    tables = [_pairs_of(mapping, *match) for match in matched_pairs(mapping)[MATCH].to_numpy()]
    return stack(tables, _PAIR_COLUMNS)


_PAIR_COLUMNS = (
    "species_a type_a gene_a symbol_a species_b type_b gene_b symbol_b score correlation bit_score "
    "effect_a effect_b q_value_a q_value_b"
)


def _pairs_of(mapping: Mapping, a: str, type_a: str, b: str, type_b: str) -> pd.DataFrame:
    edges = mapping.homologs(a, b)
    sides = {"a": (a, type_a), "b": (b, type_b)}
    found = {end: type_markers(mapping, species, name) for end, (species, name) in sides.items()}
    edges = edges[found["a"].enriched[edges["a"]] & found["b"].enriched[edges["b"]]]
    columns = {name: edges[name].to_numpy() for name in ("correlation", "bit_score")}
    for end, (species, name) in sides.items():
        genes = edges[end].to_numpy()
        columns |= {f"species_{end}": species, f"type_{end}": name}
        columns |= gene_columns(mapping, species, genes, (f"gene_{end}", f"symbol_{end}"))
        columns |= {
            f"effect_{end}": found[end].effect[genes],
            f"q_value_{end}": found[end].q_value[genes],
        }
    table = pd.DataFrame(columns).assign(score=np.sqrt(columns["effect_a"] * columns["effect_b"]))
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)[
        _PAIR_COLUMNS.split()
    ]


def divergent_genes(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Find the genes that mark a matched type in one species, while no homolog does in the other.

    The gene's effect (see `markers`) is at least 0.5, and every homolog's is under a tenth of that,
    in a type of at least 10 cells.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.

    Returns
    -------
    A row for each gene of each match, strongest first: `species`, `type`, `gene`, `symbol`,
    `effect`, `q_value`; `other_species`, `other_type`; and its closest `homolog`, with
    `homolog_symbol`, `homolog_effect` and `bit_score`.
    """
    mapping, tables = as_mapping(joint, labels), []
    for a, type_a, b, type_b in both_ways(matched_pairs(mapping))[MATCH].to_numpy():
        if mapping.types[b].sizes[mapping.types[b].code(type_b)] < MIN_CELLS_FOR_ABSENCE:
            continue
        here = type_markers(mapping, a, type_a)
        edges = mapping.homologs(a, b)
        edges = edges[(here.enriched & (here.effect >= MIN_DIVERGENT_EFFECT))[edges["a"]]]
        edges = edges.assign(
            effect=here.effect[edges["a"]],
            homolog_effect=type_markers(mapping, b, type_b).effect[edges["b"]],
        )
        absent = (
            edges.groupby("a")["homolog_effect"].transform("max")
            < MAX_HOMOLOG_SHARE * edges["effect"]
        )
        edges = (
            edges[absent].sort_values(["effect", "bit_score"], ascending=False).drop_duplicates("a")
        )
        tables.append(
            edges.assign(
                species=a,
                type=type_a,
                other_species=b,
                other_type=type_b,
                q_value=here.q_value[edges["a"]],
                **gene_columns(mapping, a, edges["a"].to_numpy(), ("gene", "symbol")),
                **gene_columns(mapping, b, edges["b"].to_numpy(), ("homolog", "homolog_symbol")),
            )
        )
    own = "species type gene symbol effect q_value"
    return stack(
        tables, f"{own} other_species other_type homolog homolog_symbol homolog_effect bit_score"
    )
