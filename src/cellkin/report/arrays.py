"""The cells and genes that the page draws, cut to a size that a browser opens at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import vstack

from cellkin import keys
from cellkin.pl.cells import best_confidence, drawn_cells
from cellkin.tl.comparison import Comparison
from cellkin.tl.genes.markers import type_sums
from cellkin.tl.genes.programs import learn_programs

# Of all species together. Each takes under a byte once it is compressed.
MAX_VALUES, MAX_DENSE, MAX_MEANS, MAX_HOMOLOGS = 2_000_000, 24_000_000, 5_000_000, 400_000
STEPS = 16  # of a level, to a unit of log2 expression
GENES_PER_GROUP = 10  # of each match or program, that come before all other genes


def page_arrays(
    comparison: Comparison, tables: Mapping[str, pd.DataFrame]
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Typed arrays by name, and what the script needs to read them. Types are numbered throughout."""
    joint, cells = comparison.joint, drawn_cells(comparison, np.arange(comparison.joint.n_obs))
    types, starts = (
        np.full(joint.n_obs, -1, np.int32),
        np.cumsum([0, *(len(t.names) for t in comparison.types.values())]),
    )
    for own, start in zip(comparison.types.values(), starts, strict=False):
        types[own.cells] = np.where(own.labels.codes < 0, -1, own.labels.codes.astype(int) + start)
    species = pd.Index(comparison.species)
    arrays = {
        "spots": np.asarray(joint.obsm.get(keys.UMAP, joint.obsm[keys.JOINT]), np.float32)[cells][
            :, [0, 1]
        ],
        "types": types[cells],
        "species": species.get_indexer(joint.obs[keys.SPECIES].iloc[cells]).astype(np.int32),
        "confidence": _bytes(best_confidence(comparison, tables["cells"])[cells], 200),
        "alignment": _bytes(joint.obs[keys.ALIGNMENT].to_numpy()[cells], 200),
        "programs": _bytes(learn_programs(comparison, 0).activities[cells].T, 200),
        "geneSpecies": species.get_indexer(joint.var[keys.SPECIES]).astype(np.int32),
        "cellRows": np.full(joint.n_vars, -1, np.int32),  # of `levels` of the gene's species
        "meanRows": np.full(joint.n_vars, -1, np.int32),
        **_homologs(comparison),
    }
    for number, name in enumerate(comparison.species):
        genes, ranked = comparison.genes(name), _ranked_genes(comparison, name, tables)
        own = np.searchsorted(comparison.cells(name), cells[arrays["species"] == number])
        sums, n_types = type_sums(comparison, name), len(comparison.types[name].names)
        counts = np.cumsum(sums.n_expressing[ranked]) * len(own) / len(comparison.cells(name))
        by_cell = ranked[counts <= MAX_VALUES / len(species)][: MAX_DENSE // len(cells)]
        by_type = ranked[: MAX_MEANS // starts[-1]]
        arrays["cellRows"][genes[by_cell]], arrays["meanRows"][genes[by_type]] = (
            range(len(by_cell)),
            range(len(by_type)),
        )
        arrays[f"levels{number}"] = _levels(comparison, name, own, by_cell)
        arrays[f"means{number}"] = _bytes(
            (sums.sums[:n_types, by_type, 1] / sums.sizes[:n_types, None]).T, STEPS
        )
    ids, symbols = comparison.gene_names[keys.GENE], comparison.gene_names[keys.SYMBOL]
    return arrays, {
        "symbols": list(symbols),
        "ids": list(np.where(ids == symbols, "", ids)),
        "steps": STEPS,
    }


def _bytes(values: np.ndarray, factor: float) -> np.ndarray:
    return np.clip(np.rint(np.nan_to_num(values) * factor), 0, 255).astype(np.uint8)


def _ranked_genes(
    comparison: Comparison, species: str, tables: Mapping[str, pd.DataFrame]
) -> np.ndarray:
    """The expressed genes: those that lead a table, and then by their weights."""
    genes, leading = comparison.genes(species), []
    for name, end, group in [
        *(
            ("gene_pairs", f"_{end}", ["species_a", "type_a", "species_b", "type_b"])
            for end in "ab"
        ),
        ("programs", "", ["program", "species"]),
        *(
            (name, "", ["species", "type"])
            for name in ("divergent_genes", "markers_without_homologs")
        ),
        ("paralogs", "", ["species"]),
    ]:
        top = tables[name].groupby(group).head(GENES_PER_GROUP)
        leading += list(top[f"gene{end}"][top[f"species{end}"] == species])
    leads = pd.Index(comparison.gene_names[keys.GENE][genes]).isin(leading)
    ranked = np.lexsort((-comparison.joint.var[keys.WEIGHT].to_numpy()[genes], ~leads))
    return ranked[type_sums(comparison, species).n_expressing[ranked] > 0]


def _levels(
    comparison: Comparison, species: str, cells: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    """Genes by these cells. Quarters of a unit are as fine as a colour shows, and compress well."""
    order = np.argsort(cells)
    pieces = [
        block[
            cells[order][slice(*np.searchsorted(cells[order], [span.start, span.stop]))]
            - span.start
        ][:, genes]
        for span, block in comparison.expression(species)
    ]
    values = vstack(pieces, format="csr")[np.argsort(order)]
    values.data = np.minimum(np.ceil(values.data * 4) * (STEPS // 4), 255).astype(np.uint8)
    return values.T.toarray(order="C")


def _homologs(comparison: Comparison) -> dict[str, np.ndarray]:
    """Each edge once. Of too many, those that come nearest to one of their genes' best."""
    parts = []
    for a, b in comparison.pairs():
        edges = comparison.homologs(a, b)
        if len(edges) > (most := MAX_HOMOLOGS // len(comparison.pairs())):
            best = np.minimum(*(edges.groupby(end)["bit_score"].transform("max") for end in "ab"))
            edges = edges.loc[(edges["bit_score"] / best).nlargest(most).index].sort_index()
        parts.append(
            edges.assign(a=comparison.genes(a)[edges["a"]], b=comparison.genes(b)[edges["b"]])
        )
    edges = pd.concat(parts)
    return {
        "homologA": edges["a"].to_numpy(np.int32),
        "homologB": edges["b"].to_numpy(np.int32),
        "bitScores": edges["bit_score"].to_numpy(np.float32).round(1),
        "correlations": _bytes(edges["correlation"].to_numpy() + 1, 100),
    }
