"""Each type's markers."""

import numpy as np
import pandas as pd

from cellkin.core.stats.markers import Markers, TypeSums
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison, remembered
from cellkin.tl.tables import gene_columns


@remembered
def type_sums(comparison: Comparison, species: str) -> TypeSums:
    return TypeSums(
        comparison.expression(species),
        comparison.types[species].labels.codes,
        len(comparison.genes(species)),
    )


def type_markers(comparison: Comparison, species: str, name: str) -> Markers:
    return type_sums(comparison, species).markers(comparison.types[species].code(name))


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
    comparison, tables = as_comparison(joint, labels), []
    for species, types in comparison.types.items():
        for name in types.names:
            found = type_markers(comparison, species, name)
            genes = np.flatnonzero(found.enriched)
            genes = genes[np.argsort(-found.effect[genes], kind="stable")]
            figures = {
                key: getattr(found, key)[genes] for key in ("effect", "mean", "share", "q_value")
            }
            names = gene_columns(comparison, species, genes, ("gene", "symbol"))
            tables.append(pd.DataFrame({"species": species, "type": name, **names, **figures}))
    return pd.concat(tables, ignore_index=True)
