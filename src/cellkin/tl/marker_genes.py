"""Each type's markers."""

import numpy as np
import pandas as pd

from cellkin.core.markers import Markers, TypeSums
from cellkin.tl.mapping import Joint, Labels, Mapping, as_mapping, remembered
from cellkin.tl.tables import gene_columns


@remembered
def type_sums(mapping: Mapping, species: str) -> TypeSums:
    return TypeSums(
        mapping.expression(species),
        mapping.types[species].labels.codes,
        len(mapping.genes(species)),
    )


def type_markers(mapping: Mapping, species: str, name: str) -> Markers:
    return type_sums(mapping, species).markers(mapping.types[species].code(name))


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
        for name in types.names:
            found = type_markers(mapping, species, name)
            genes = np.flatnonzero(found.enriched)
            genes = genes[np.argsort(-found.effect[genes], kind="stable")]
            figures = {
                key: getattr(found, key)[genes] for key in ("effect", "mean", "share", "q_value")
            }
            names = gene_columns(mapping, species, genes, ("gene", "symbol"))
            tables.append(pd.DataFrame({"species": species, "type": name, **names, **figures}))
    return pd.concat(tables, ignore_index=True)
