"""The genes behind each match: markers, gene pairs and divergent genes."""

import numpy as np
import pandas as pd

from cellkin import keys
from cellkin.core import matrices
from cellkin.core.markers import Markers, find_markers
from cellkin.errors import InputError
from cellkin.tl.mapping import Joint, Labels, Mapping, as_mapping, remembered
from cellkin.tl.scores import both_ways, matched_pairs

MIN_DIVERGENT_EFFECT = 0.5
MAX_HOMOLOG_SHARE = 0.1  # of the gene's own effect
MIN_CELLS_FOR_ABSENCE = 10
MATCH = ["species_a", "type_a", "species_b", "type_b"]


@remembered
def type_markers(mapping: Mapping, species: str) -> Markers:
    return find_markers(
        mapping.expression(species),
        mapping.types[species].labels.codes,
        len(mapping.genes(species)),
    )


def gene_columns(
    mapping: Mapping, species: str, genes: np.ndarray, names: tuple[str, str]
) -> dict[str, np.ndarray]:
    """The ids and symbols of some of a species' genes, under these two column names."""
    rows = mapping.genes(species)[genes]
    return {
        name: mapping.gene_names[key][rows]
        for name, key in zip(names, (keys.GENE, keys.SYMBOL), strict=True)
    }


def stack(tables: list[pd.DataFrame], columns: str) -> pd.DataFrame:
    """The tables as one, which has these columns even if there are none."""
    return (
        pd.concat(tables, ignore_index=True)[columns.split()]
        if tables
        else pd.DataFrame(columns=columns.split())
    )


def markers(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Find each type's markers against the other cells of its atlas.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.

    Returns
    -------
    A row for each type and marker, strongest first: `species`, `type`, `gene`, `symbol`; `effect`,
    the difference in mean log2 expression, which is at least 0.25; `mean`; `share` of the type's
    cells that express it; and `q_value`, which is under 0.05.
    """
    mapping, tables = as_mapping(joint, labels), []
    for species, types in mapping.types.items():
        found = type_markers(mapping, species)
        codes, genes = np.nonzero(found.enriched)
        order = np.lexsort((-found.effect[codes, genes], codes))
        codes, genes = codes[order], genes[order]
        figures = {
            name: getattr(found, name)[codes, genes]
            for name in ("effect", "mean", "share", "q_value")
        }
        names = gene_columns(mapping, species, genes, ("gene", "symbol"))
        tables.append(
            pd.DataFrame({"species": species, "type": types.names[codes], **names, **figures})
        )
    return pd.concat(tables, ignore_index=True)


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
    found = {
        end: type_markers(mapping, species).of(mapping.types[species].code(name))
        for end, (species, name) in sides.items()
    }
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
        there_code = mapping.types[b].code(type_b)
        if mapping.types[b].sizes[there_code] < MIN_CELLS_FOR_ABSENCE:
            continue
        here = type_markers(mapping, a).of(mapping.types[a].code(type_a))
        edges = mapping.homologs(a, b)
        edges = edges[(here.enriched & (here.effect >= MIN_DIVERGENT_EFFECT))[edges["a"]]]
        edges = edges.assign(
            effect=here.effect[edges["a"]],
            homolog_effect=type_markers(mapping, b).effect[there_code, edges["b"]],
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
    mapping, tables = as_mapping(joint), []
    species, place = mapping.find_gene(gene, species)
    for other in (b for a, b in mapping.directions() if a == species):
        edges = mapping.homologs(species, other)
        edges = edges[edges["a"] == place].sort_values("bit_score", ascending=False)
        tables.append(
            edges.assign(
                species=other,
                **gene_columns(mapping, other, edges["b"].to_numpy(), ("gene", "symbol")),
            )
        )
    return stack(tables, "species gene symbol bit_score correlation")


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
    mapping = as_mapping(joint)
    species, place = mapping.find_gene(gene, species)
    measured = mapping.gene_values(species, np.array([place])).toarray().ravel()
    expression, alignment = np.full((2, mapping.joint.n_obs), np.nan)
    expression[mapping.cells(species)] = measured
    for other in (a for a, b in mapping.directions() if b == species):
        edges, cells = mapping.edges(other, species), mapping.cells(other)
        alignment[cells] = matrices.reduce_rows(np.add, edges) / mapping.k
        expression[cells] = np.where(
            alignment[cells] > 0, matrices.normalize_rows(edges) @ measured, np.nan
        )
    names = {key: mapping.joint.obs[key].to_numpy(object) for key in (keys.SPECIES, keys.CELL)}
    return pd.DataFrame(names | {"expression": expression, "alignment": alignment})
