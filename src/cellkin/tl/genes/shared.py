"""One space of genes for all species: groups of homologs."""

from collections.abc import Iterator

import anndata as ad
import numpy as np
import pandas as pd
from anndata.utils import make_index_unique
from scipy.sparse import csr_array, csr_matrix, vstack

from cellkin import keys
from cellkin.core.atlas import pooling
from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import Block
from cellkin.core.joint.gene_groups import group_genes
from cellkin.tl.comparison import Comparison, Joint, as_comparison, remembered
from cellkin.tl.genes.orthologs import among, find_orthologs, namesakes


def shared_expression(joint: Joint) -> ad.AnnData:
    """Give the cells of all species one set of genes, for scanpy's usual tools.

    Each of those is a group of homologs: a pair of orthologs, or a few genes such as human INS with
    mouse Ins1 and Ins2. A large family is split into the genes whose expression agrees best.

    Parameters
    ----------
    joint
        As for `type_scores`.

    Returns
    -------
    All cells by groups. `X` is log2(x + 1) of a group's summed counts per 10,000 of the cell's. A
    group is named after its leading gene in the first species that has one. `var` has its `n_genes`
    and `n_species`; in a species that lacks it, it is 0. `uns["members"]` has a row for each gene of
    a group: `group`, `species`, `gene`, `symbol`. `obs`, `X_joint` and `X_umap` are the result's.
    """
    comparison = as_comparison(joint)
    members, source = group_members(comparison), comparison.joint
    blocks = [block for name in comparison.species for _, block in group_shares(comparison, name)]
    values = csr_matrix(vstack(blocks, format="csr"))
    np.log2(values.data * pooling.TOTAL + 1, out=values.data)
    cells = np.concatenate([comparison.cells(name) for name in comparison.species])
    by_group = members.groupby("group", observed=True)["species"]
    shared = ad.AnnData(
        values if (np.diff(cells) > 0).all() else values[np.argsort(cells)],
        source.obs.copy(),
        pd.DataFrame({"n_genes": by_group.size(), "n_species": by_group.nunique()}).set_axis(
            members["group"].cat.categories
        ),
        obsm={
            key: source.obsm[key].copy() for key in (keys.JOINT, keys.UMAP) if key in source.obsm
        },
    )
    shared.uns |= {"members": members.reset_index(drop=True), "log1p": {"base": 2}}
    return shared


@remembered
def group_members(comparison: Comparison) -> pd.DataFrame:
    """A row for each gene of a group, under its place in the result. The leading genes come first."""
    var, edges = comparison.joint.var, []
    for a, b in comparison.pairs():
        own = _close_homologs(comparison, a, b)
        edges.append(
            (comparison.genes(a)[own["a"]], comparison.genes(b)[own["b"]], own["correlation"])
        )
    first, second, correlation = map(np.concatenate, zip(*edges, strict=True))
    codes = group_genes(first, second, correlation, len(var), len(comparison.species))
    order = pd.Index(comparison.species).get_indexer(var[keys.SPECIES])
    genes = np.lexsort((-var[keys.WEIGHT].to_numpy(), order, codes))[np.sum(codes < 0) :]
    members = var[[keys.SPECIES, keys.GENE, keys.SYMBOL]].astype(object).iloc[genes].set_axis(genes)
    names = members[keys.SYMBOL].to_numpy()[np.unique(codes[genes], return_index=True)[1]]
    members.insert(
        0,
        "group",
        pd.Categorical.from_codes(codes[genes], make_index_unique(pd.Index(names, object))),
    )
    return members


def _close_homologs(comparison: Comparison, a: str, b: str) -> pd.DataFrame:
    """Orthologs and co-orthologs. Where names prove to mean orthology, they fill a proteome's gaps."""
    edges, named = comparison.homologs(a, b), namesakes(comparison, a, b)
    edges = edges[among(edges, find_orthologs(comparison, None, None, None).between(a, b))]
    if 2 * among(named, edges).sum() <= len(named):
        return edges
    both_named = edges["a"].isin(named["a"]) & edges["b"].isin(named["b"])
    return pd.concat([named.assign(correlation=1.0), edges[~both_named]])


@remembered
def gene_groups(comparison: Comparison, species: str) -> csr_array:
    """A species' genes by the groups that they are in."""
    groups = group_members(comparison)["group"]
    codes = groups.cat.codes.reindex(comparison.genes(species), fill_value=-1).to_numpy(np.int32)[
        :, None
    ]
    return matrices.graph_of(
        np.maximum(codes, 0), (codes >= 0).astype(np.float32), len(groups.cat.categories)
    )


def group_shares(comparison: Comparison, species: str) -> Iterator[Block]:
    """A species' cells by groups, as shares of each cell's counts."""
    for span, block in comparison.expression(species):
        yield (
            span,
            matrices.normalize_rows(pooling.linear(block)) @ gene_groups(comparison, species),
        )
