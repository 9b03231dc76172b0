"""Seeded alterations of a case, on which the models of verdicts and confidence are fitted."""

from collections.abc import Iterator

import anndata as ad
import numpy as np
import pandas as pd

Atlases = dict[str, ad.AnnData]
MIN_CELLS, THINNED, MAX_CELLS = 14, 15, 2500


def alterations(
    atlases: Atlases, homology: pd.DataFrame
) -> Iterator[tuple[str, Atlases, pd.DataFrame]]:
    """The first two atlases with types dropped, thinned or sorted out, or with less homology."""
    rng = np.random.default_rng(0)
    atlases = {
        name: atlas[:: -(-atlas.n_obs // MAX_CELLS)] for name, atlas in list(atlases.items())[:2]
    }
    homology = homology[homology["species_a"].isin(atlases) & homology["species_b"].isin(atlases)]
    truths = [atlas.obs["truth"].astype(object) for atlas in atlases.values()]
    sizes = pd.concat([truth.value_counts() for truth in truths], axis=1).min(axis=1, skipna=False)
    shared = sorted(sizes.index[sizes >= MIN_CELLS])

    def kept(masks: list[pd.Series]) -> Atlases:
        return {
            name: atlases[name][mask.to_numpy()] for name, mask in zip(atlases, masks, strict=True)
        }

    def dealt(share: float) -> list[np.ndarray]:
        """Some of the shared types, dealt to the two species."""
        chosen = rng.permutation(shared)[: max(1, round(share * len(shared)))]
        return [chosen[side::2] for side in rng.permutation(2)]

    for number in range(2):
        yield (
            f"dropped{number}",
            kept([~t.isin(d) for t, d in zip(truths, dealt(0.4), strict=True)]),
            homology,
        )
    thinned = [
        ~t.isin(d) | (t.groupby(t).cumcount() < THINNED)
        for t, d in zip(truths, dealt(0.6), strict=True)
    ]
    yield "thinned", kept(thinned), homology
    yield "disjoint", kept([t.isin(d[:2]) for t, d in zip(truths, dealt(1), strict=True)]), homology
    pair = rng.permutation(shared)[:2]
    yield "pair", kept([truth.isin(pair) for truth in truths]), homology
    yield "sorted", kept([truths[0] == rng.choice(shared), truths[1].isna() | True]), homology
    genes = homology["gene_b"].unique()
    yield (
        "weakened",
        atlases,
        homology[homology["gene_b"].isin(genes[rng.random(len(genes)) < 0.2])],
    )
    swap = dict(zip(genes, rng.permutation(genes), strict=True))
    yield "shuffled", atlases, homology.assign(gene_b=homology["gene_b"].map(swap))
