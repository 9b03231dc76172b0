"""The atlases and gene graphs of a run, read and checked before the slow work."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import account
from cellkin.core.atlas.prepare import Hints
from cellkin.core.pair import gene_graph
from cellkin.errors import InputError
from cellkin.homology.sources import HomologyInputs, Pair
from cellkin.io.atlas.formats import Source
from cellkin.io.atlas.reading import Atlas, AtlasOptions, read_atlas
from cellkin.io.store.cache import Cache
from cellkin.io.tables import annotations
from cellkin.progress import log

MIN_LINKED_GENES = 10  # fewer means that the ids did not match, not that the species are distant
FEW_GENES = 3000  # the usual selections keep 2,000 or 3,000


@dataclass(frozen=True)
class Species:
    """One atlas, and the columns that the user named for it."""

    name: str
    atlas: Atlas
    labels: str | None
    batch: str | None
    hints: Hints


def open_species(
    atlases: Mapping[str, Source],
    homologs: HomologyInputs,
    pairs: list[Pair],
    options: Mapping[str, Mapping[str, Any]],
) -> dict[str, Species]:
    """Open every atlas. `options` has each option's value for each species."""

    def read(name: str) -> Species:
        own = {key: values[name] for key, values in options.items()}
        labels, groups = own.pop("labels"), own.pop("neighborhoods")
        batch, embedding = own.pop("batch"), own.pop("embedding")
        who = f"the {name!r} atlas"
        atlas = read_atlas(atlases[name], who, AtlasOptions(**own), homologs.count_known)
        if len(atlas.var) <= FEW_GENES:
            log.warning(
                "%s has only %d genes. If they were preselected, all genes would map better.",
                who,
                len(atlas.var),
            )
        hints = Hints(
            None if groups is None else annotations.group_codes(atlas.obs, groups, who),
            None if batch is None else annotations.group_codes(atlas.obs, batch, who),
            None if embedding is None else atlas.embedding(embedding),
        )
        return Species(name, atlas, labels, batch, hints)

    species = {name: read(name) for name in atlases}
    _check_labels(species, pairs)
    return species


def _check_labels(species: Mapping[str, Species], pairs: list[Pair]) -> None:
    """A column must be in some atlas that it is named for. The others are then unannotated."""
    n_types = dict.fromkeys(species, 0)
    for one in species.values():
        if one.labels is None:
            continue
        sharing = [other for other in species.values() if other.labels == one.labels]
        if one.labels in one.atlas.obs or not any(
            one.labels in other.atlas.obs for other in sharing
        ):
            labels = annotations.label_column(one.atlas.obs, one.labels, one.atlas.who)
            n_types[one.name] = len(labels.categories)
        else:
            log.warning(
                "%s has no column %r, so its clusters serve as types", one.atlas.who, one.labels
            )
    for a, b in pairs:
        annotations.check_type_pairs(n_types[a], n_types[b])


def pairs_among(names: list[str], reference: str | None) -> list[Pair]:
    return [pair for pair in combinations(names, 2) if reference in (None, *pair)]


def gene_graphs(
    homologs: HomologyInputs,
    species: Mapping[str, Species],
    reference: str | None,
    engine: str,
    cache: Cache,
    tables: Path | None,
) -> dict[Pair, csr_array]:
    """Each pair's homology between the genes of its atlases, less the weak edges."""
    catalogs = {
        name: homologs.catalog(name, one.atlas.gene_names()) for name, one in species.items()
    }

    def graph(a: str, b: str) -> csr_array:
        return _graph(
            homologs.resolve((catalogs[a], catalogs[b]), catalogs), species[a], species[b]
        )

    # Pairs are ordered by content, so that neither names nor order change any rounding.
    pairs = pairs_among(
        sorted(species, key=lambda name: species[name].atlas.expression.checksum), reference
    )
    to_search = homologs.unserved(pairs)
    homologs.check_sequences(catalogs)
    # Tables come first, so that a fault in one shows before any search starts.
    graphs = {pair: graph(*pair) for pair in pairs if pair not in to_search}
    if to_search:
        order = list(species)
        as_given = [(a, b) if order.index(a) < order.index(b) else (b, a) for a, b in to_search]
        homologs.search(as_given, engine, cache, tables)
    graphs = {pair: graphs[pair] if pair in graphs else graph(*pair) for pair in pairs}
    homologs.note_unused()
    return graphs


def _graph(table: pd.DataFrame, a: Species, b: Species) -> csr_array:
    weights = table["bit_score"]
    if weights.hasnans:  # beside scored pairs, an unscored one is as good as its genes' best
        best = np.fmax(
            *(weights.groupby(table[end].to_numpy()).transform("max").to_numpy() for end in "ab")
        )
        weights = pd.Series(np.where(weights.isna(), best, weights)).fillna(
            weights.median() if weights.count() else 1
        )
    ends = table["a"].to_numpy(np.int32), table["b"].to_numpy(np.int32)
    graph = gene_graph.build(
        ends, weights.to_numpy(np.float32), (len(a.atlas.var), len(b.atlas.var))
    )
    expressed = gene_graph.between(graph, *(s.atlas.expression.gene_totals > 0 for s in (a, b)))
    linked = int(np.count_nonzero(np.diff(expressed.indptr))), len(np.unique(expressed.indices))
    if min(linked) < MIN_LINKED_GENES:
        raise InputError(
            f"Only {linked[0]} expressed {a.name!r} genes and {linked[1]} {b.name!r} genes have a "
            f"homolog in the other atlas; at least {MIN_LINKED_GENES} are needed. Give the homology "
            "of all genes, or translate its ids with --gene-map."
        )
    weak = {"under a quarter of both their genes' best": len(table) - graph.nnz}
    account.note(f"The homology of {a.name!r} and {b.name!r}", "gene pairs", len(table), weak)
    for own, other, genes in ((a, b, graph.nonzero()[0]), (b, a, graph.indices)):
        alone = np.delete(totals := own.atlas.expression.gene_totals, genes)
        why = f"without a homolog there, holding {alone.sum() / totals.sum():.0%} of the counts"
        account.note(
            own.atlas.who, f"genes, against {other.name!r}", len(totals), {why: len(alone)}
        )
    return graph
