"""Markers that a match's two types do not share."""

import numpy as np
import pandas as pd

from cellkin.core import detection
from cellkin.homology.sources import Fastas, GeneMaps, Homology
from cellkin.tl.evidence import profiles
from cellkin.tl.mapping import Joint, Labels, Mapping, as_mapping
from cellkin.tl.marker_genes import type_markers
from cellkin.tl.orthologs import Orthologs, find_orthologs, namesakes
from cellkin.tl.scores import MATCH, both_ways, matched_pairs, why_no_genes
from cellkin.tl.tables import explained, gene_columns, stack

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
    mapping, tables = as_mapping(joint, labels), []
    known = find_orthologs(mapping, orthologs, sequences, gene_map)
    relatives = {pair: _relatives(mapping, known, *pair) for pair in mapping.directions()}
    for a, type_a, b, type_b in both_ways(matched_pairs(mapping))[MATCH].to_numpy():
        here, there = type_markers(mapping, a, type_a), type_markers(mapping, b, type_b)
        own, other = mapping.types[a].code(type_a), mapping.types[b].code(type_b)
        edges = relatives[a, b][_clear_markers(mapping, a, type_a)[relatives[a, b]["a"]]]
        genes, homologs = edges["a"].to_numpy(), edges["b"].to_numpy()
        expected = detection.expected_shares(
            profiles(mapping, mapping.types[a])[own, genes],
            profiles(mapping, mapping.types[b])[other],
            there.share,
        )
        off = detection.shown_off(there.share[homologs], expected, mapping.types[b].sizes[other])
        refuted = genes[~off | there.enriched[homologs]]
        first = np.unique(genes, return_index=True)[1]
        rows = first[~np.isin(genes[first], refuted)]
        rows = rows[np.argsort(-here.effect[genes[rows]], kind="stable")]
        columns = _marker_columns(mapping, a, type_a, b, genes[rows]) | {
            "other_type": type_b,
            **gene_columns(mapping, b, homologs[rows], ("homolog", "homolog_symbol")),
            "homolog_effect": there.effect[homologs[rows]],
            "bit_score": edges["bit_score"].to_numpy()[rows],
            "homolog_share": there.share[homologs[rows]],
            "expected_share": expected[rows],
        }
        tables.append(pd.DataFrame(columns))
    theirs = "other_species other_type homolog homolog_symbol homolog_effect bit_score"
    table = stack(tables, f"{_OWN} {theirs} share homolog_share expected_share")
    why = "no marker's homologs are shown to be off in a partner, at its depth and number of cells"
    return explained(table, "divergent genes", why_no_genes(mapping, why))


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
    mapping, tables = as_mapping(joint, labels), []
    known = find_orthologs(mapping, orthologs, sequences, gene_map)
    for a, b in mapping.directions():
        alone = np.ones(len(mapping.genes(a)), bool)
        alone[_relatives(mapping, known, a, b)["a"]] = False
        for name in mapping.types[a].names:
            genes = np.flatnonzero(_clear_markers(mapping, a, name) & alone)
            genes = genes[np.argsort(-type_markers(mapping, a, name).effect[genes], kind="stable")]
            tables.append(pd.DataFrame(_marker_columns(mapping, a, name, b, genes)))
    table = stack(tables, f"{_OWN} share other_species")
    return explained(table, "markers without homologs", "every clear marker has a homolog")


def _relatives(mapping: Mapping, known: Orthologs, a: str, b: str) -> pd.DataFrame:
    """Every gene that could stand for another, with the likeliest ortholog first."""
    orthologs, edges = known.between(a, b), mapping.homologs(a, b)
    parts = [
        orthologs[~orthologs["provisional"]],
        namesakes(mapping, a, b),
        orthologs,
        edges.sort_values("bit_score", ascending=False, kind="stable"),
    ]
    return (
        pd.concat([part[["a", "b"]] for part in parts]).drop_duplicates().merge(edges, how="left")
    )


def _clear_markers(mapping: Mapping, species: str, name: str) -> np.ndarray:
    found = type_markers(mapping, species, name)
    return found.enriched & (found.effect >= MIN_EFFECT) & (found.share >= MIN_SHARE)


def _marker_columns(
    mapping: Mapping, a: str, name: str, b: str, genes: np.ndarray
) -> dict[str, object]:
    found = type_markers(mapping, a, name)
    figures = {key: getattr(found, key)[genes] for key in ("effect", "q_value", "share")}
    names = gene_columns(mapping, a, genes, ("gene", "symbol"))
    return {"species": a, "type": name, "other_species": b, **names, **figures}
