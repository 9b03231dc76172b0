"""Markers that a match's two types do not share."""

import numpy as np
import pandas as pd

from cellkin.core.stats import detection
from cellkin.homology.sources import Fastas, GeneMaps, Homology
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison
from cellkin.tl.genes.markers import type_markers
from cellkin.tl.genes.orthologs import Orthologs, find_orthologs, namesakes
from cellkin.tl.tables import explained, gene_columns, stack
from cellkin.tl.types.evidence import profiles
from cellkin.tl.types.scores import MATCH, both_ways, matched_pairs, why_no_genes

MIN_EFFECT = 0.5  # twice a marker's, as a claim of change should rest on a clear one
MIN_SHARE = 0.3  # of a type's cells; a gene in fewer may mark a subset, or doublets
_OWN = "species type gene symbol effect q_value"


def divergent_genes(
    joint: Joint,
    labels: Labels = None,
    *,
    orthologs: Homology = None,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
) -> pd.DataFrame:
    """Find the genes that are on in a matched type, and shown to be off in its partner.

    The gene is a marker with an effect (see `markers`) of at least 0.5, in 30% of the type's cells.
    Each of its homologs is detected far less in the partner than genes of its level are there.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.
    orthologs, sequences, gene_map
        As for `paralog_substitutions`.

    Returns
    -------
    A row for each gene of each match, strongest first: `species`, `type`, `gene`, `symbol`,
    `effect`, `q_value`; `other_species`, `other_type`; its ortholog or closest `homolog`, with
    `homolog_symbol`, `homolog_effect` and `bit_score`; and shares of cells with any counts: the
    gene's `share`, the `homolog_share`, and the `expected_share` at the partner's depth.
    """
    comparison, tables = as_comparison(joint, labels), []
    known = find_orthologs(comparison, orthologs, sequences, gene_map)
    relatives = {pair: _relatives(comparison, known, *pair) for pair in comparison.directions()}
    for a, type_a, b, type_b in both_ways(matched_pairs(comparison))[MATCH].to_numpy():
        here, there = type_markers(comparison, a, type_a), type_markers(comparison, b, type_b)
        own, other = comparison.types[a].code(type_a), comparison.types[b].code(type_b)
        edges = relatives[a, b][_clear_markers(comparison, a, type_a)[relatives[a, b]["a"]]]
        genes, homologs = edges["a"].to_numpy(), edges["b"].to_numpy()
        expected = detection.expected_shares(
            profiles(comparison, comparison.types[a])[own, genes],
            profiles(comparison, comparison.types[b])[other],
            there.share,
        )
        off = detection.shown_off(there.share[homologs], expected, comparison.types[b].sizes[other])
        refuted = genes[~off | there.enriched[homologs]]
        first = np.unique(genes, return_index=True)[1]
        rows = first[~np.isin(genes[first], refuted)]
        rows = rows[np.argsort(-here.effect[genes[rows]], kind="stable")]
        columns = _marker_columns(comparison, a, type_a, b, genes[rows]) | {
            "other_type": type_b,
            **gene_columns(comparison, b, homologs[rows], ("homolog", "homolog_symbol")),
            "homolog_effect": there.effect[homologs[rows]],
            "bit_score": edges["bit_score"].to_numpy()[rows],
            "homolog_share": there.share[homologs[rows]],
            "expected_share": expected[rows],
        }
        tables.append(pd.DataFrame(columns))
    theirs = "other_species other_type homolog homolog_symbol homolog_effect bit_score"
    table = stack(tables, f"{_OWN} {theirs} share homolog_share expected_share")
    why = "no marker's homologs are shown to be off in a partner, at its depth and number of cells"
    return explained(table, "divergent genes", why_no_genes(comparison, why))


def markers_without_homologs(
    joint: Joint,
    labels: Labels = None,
    *,
    orthologs: Homology = None,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
) -> pd.DataFrame:
    """Find each type's clear markers that have no homolog at all in another species' atlas.

    Such a gene may be new to its lineage, or only missing from a proteome or an atlas.

    Parameters
    ----------
    joint, labels, orthologs, sequences, gene_map
        As for `divergent_genes`.

    Returns
    -------
    A row for each type, gene and other species, strongest first: `species`, `type`, `gene`,
    `symbol`, `effect`, `q_value`, `share` and `other_species`.
    """
    comparison, tables = as_comparison(joint, labels), []
    known = find_orthologs(comparison, orthologs, sequences, gene_map)
    for a, b in comparison.directions():
        alone = np.ones(len(comparison.genes(a)), bool)
        alone[_relatives(comparison, known, a, b)["a"]] = False
        for name in comparison.types[a].names:
            genes = np.flatnonzero(_clear_markers(comparison, a, name) & alone)
            genes = genes[
                np.argsort(-type_markers(comparison, a, name).effect[genes], kind="stable")
            ]
            tables.append(pd.DataFrame(_marker_columns(comparison, a, name, b, genes)))
    table = stack(tables, f"{_OWN} share other_species")
    return explained(table, "markers without homologs", "every clear marker has a homolog")


def _relatives(comparison: Comparison, known: Orthologs, a: str, b: str) -> pd.DataFrame:
    """Every gene that could stand for another, with the likeliest ortholog first."""
    orthologs, edges = known.between(a, b), comparison.homologs(a, b)
    parts = [
        orthologs[~orthologs["provisional"]],
        namesakes(comparison, a, b),
        orthologs,
        edges.sort_values("bit_score", ascending=False, kind="stable"),
    ]
    return (
        pd.concat([part[["a", "b"]] for part in parts]).drop_duplicates().merge(edges, how="left")
    )


def _clear_markers(comparison: Comparison, species: str, name: str) -> np.ndarray:
    found = type_markers(comparison, species, name)
    return found.enriched & (found.effect >= MIN_EFFECT) & (found.share >= MIN_SHARE)


def _marker_columns(
    comparison: Comparison, a: str, name: str, b: str, genes: np.ndarray
) -> dict[str, object]:
    found = type_markers(comparison, a, name)
    figures = {key: getattr(found, key)[genes] for key in ("effect", "q_value", "share")}
    names = gene_columns(comparison, a, genes, ("gene", "symbol"))
    return {"species": a, "type": name, "other_species": b, **names, **figures}
