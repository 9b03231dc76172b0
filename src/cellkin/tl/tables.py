"""Pieces that the analyses' tables share."""

import numpy as np
import pandas as pd

from cellkin import keys
from cellkin.progress import log
from cellkin.tl.comparison import Comparison


def gene_columns(
    comparison: Comparison, species: str, genes: np.ndarray, names: tuple[str, str]
) -> dict[str, np.ndarray]:
    """The ids and symbols of some of a species' genes, under these two column names."""
    rows = comparison.genes(species)[genes]
    return {
        name: comparison.gene_names[key][rows]
        for name, key in zip(names, (keys.GENE, keys.SYMBOL), strict=True)
    }


def stack(tables: list[pd.DataFrame], columns: str) -> pd.DataFrame:
    """The tables as one, which has these columns even if there are none."""
    return (
        pd.concat(tables, ignore_index=True)[columns.split()]
        if tables
        else pd.DataFrame(columns=columns.split())
    )


def explained(table: pd.DataFrame, what: str, why: str) -> pd.DataFrame:
    """The table. If it is empty, the log and its `attrs["why_empty"]` say why."""
    if table.empty:
        table.attrs["why_empty"] = f"There are no {what}: {why}."
        log.warning("%s", table.attrs["why_empty"])
    return table
