"""What each command does, once its arguments are values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cellkin import tl
from cellkin.io import output
from cellkin.io.atlas import AtlasOptions
from cellkin.pp._triku import rank_genes

RESULT = "result.h5ad"


def map_atlases(
    atlases: Mapping[str, str], out: Path, graph_only: bool = False, **options: Any
) -> None:
    """Align, write the result and its tables, and print each type's best match."""
    joint = tl.align(atlases, out=out / RESULT, cache=out, graph_only=graph_only, **options)
    scores = tl.type_scores(joint)
    found = tl.matches(joint)
    if not graph_only:
        with output.staged(out) as scratch:
            output.write_csv(scores, scratch / "type_scores.csv")
    print(found.to_string(index=False, float_format="%.2f"))


def select_genes(atlas: Path, out: Path, slot: Mapping[str, Any], **options: Any) -> None:
    """Write the ranked genes, and print the first few."""
    output.check_outputs([out], [atlas])
    table = rank_genes(atlas, AtlasOptions(**slot), **options)
    with output.staged(out.parent) as scratch:
        output.write_csv(table, scratch / out.name)
    first = ", ".join(table["gene"].head(10))
    print(f"Selected {table['selected'].sum():,} of {len(table):,} genes. The first are {first}.")
