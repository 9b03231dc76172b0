"""The mapping must not depend on what the atlases are made of, or how deep they are."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellkin as ck

ENDOCRINE = ["alpha", "beta", "delta", "gamma"]
SHARED = [*ENDOCRINE, "ductal", "endothelial"]


def right(joint, types=SHARED):
    """The share of each species' cells of each type whose edges weigh most on that type."""
    cells = ck.tl.transfer_labels(joint, "cell_type")
    truth = joint.obs["cell_type"].to_numpy(object)
    hits = (cells["predicted"] == truth)[np.isin(truth, types)]
    return hits.groupby([cells["species"], pd.Series(truth)]).mean()


def thinned(atlas, types, size):
    place = atlas.obs.groupby("cell_type", observed=True).cumcount()
    return atlas[(place < size) | ~atlas.obs["cell_type"].isin(types)]


def test_types_that_are_rare_in_one_species_keep_their_partners(demo, homology):
    atlases = {
        "human": thinned(demo["human"], ["beta", "ductal"], 12),
        "mouse": thinned(demo["mouse"], ["alpha", "delta", "endothelial"], 12),
    }
    found = right(ck.tl.align(atlases, homology, graph_only=True))
    common = [("mouse", "beta"), ("mouse", "ductal"), ("human", "alpha"), ("human", "endothelial")]
    assert found[common].min() > 0.85
    assert found.mean() > 0.85


@pytest.mark.parametrize("name", ["alpha", "beta", "ductal", "endothelial"])
def test_one_sorted_type_finds_its_partner(demo, homology, joint, name):
    alone = demo["human"][demo["human"].obs["cell_type"] == name]
    result = ck.tl.align(demo | {"human": alone}, homology, graph_only=True)
    assert right(result)["human", name] > 0.9
    borrowed = pd.DataFrame(result.uns["cellkin"]["baselines"]).set_index("species")["borrowed"]
    assert borrowed["human"] > 0.5 > borrowed["mouse"]
    assert not joint.uns["cellkin"]["baselines"]["borrowed"].any()


def test_a_far_deeper_atlas_maps_alike(demo, homology, joint):
    deep = demo["mouse"].copy()
    # Reads are uneven copies of the same molecules.
    deep.X.data = np.ceil(np.random.default_rng(0).gamma(deep.X.data, 90)).astype(np.float32)
    found = right(ck.tl.align(demo | {"mouse": deep}, homology, graph_only=True), ENDOCRINE)
    assert (found > right(joint, ENDOCRINE) - 0.1).all()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_rounds_learn_which_homologs_are_real(demo, homology, preset):
    few = homology.sort_values("bit_score").drop_duplicates("gene_a", keep="last")[::8]
    rng = np.random.default_rng(0)
    decoys = [few.assign(gene_b=rng.permutation(few["gene_b"].to_numpy())) for _ in range(10)]
    table = pd.concat([few, *decoys]).assign(bit_score=100.0)
    once, thrice = (
        right(ck.tl.align(demo, table, preset=preset, iterations=rounds, graph_only=True)).mean()
        for rounds in (1, 3)
    )
    assert thrice > once + 0.03


def test_a_sample_keeps_a_rare_sister_type(demo, homology):
    human = demo["human"]
    rng, types = np.random.default_rng(0), human.obs["cell_type"].to_numpy()
    rows = np.r_[
        rng.choice(np.flatnonzero(types != "delta"), 3000), np.flatnonzero(types == "delta")[:12]
    ]
    counts = human.X[rows]
    counts.data = rng.poisson(counts.data).astype(np.float32)
    large = ad.AnnData(counts, human.obs.iloc[rows].set_axis(map(str, range(len(rows)))), human.var)
    joint = ck.tl.align(demo | {"human": large}, homology, sample_size=1000, graph_only=True)
    # Edges end only on sampled cells.
    reached = joint.obsp["stitched"][len(rows) :, 3000 : len(rows)].sum(axis=0) > 0
    assert reached.sum() >= 10
    assert right(joint)["mouse", "delta"] > 0.8
