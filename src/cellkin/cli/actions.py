"""What each command does, once its arguments are values."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from cellkin import tl
from cellkin.io.atlas.reading import AtlasOptions
from cellkin.io.store import output
from cellkin.pp.selection import rank_genes
from cellkin.progress import log
from cellkin.tl.comparison import Joint, as_comparison
from cellkin.tl.types.verdicts import verdicts

RESULT, PAGE = "result.h5ad", "report.html"
MAX_LINES = 400


def map_atlases(
    atlases: Mapping[str, str], out: Path, graph_only: bool = False, **options: Any
) -> None:
    """Align, write the result and its report, and print each type's best match."""
    names = [RESULT]
    if not graph_only:
        from cellkin import report  # imports matplotlib

        names += report.FILES
    output.check_outputs([out / name for name in names], [atlases, options])
    # The result and its report replace the earlier ones together, or not at all.
    with output.staged(out) as scratch:
        joint = tl.align(atlases, out=scratch / RESULT, cache=out, graph_only=graph_only, **options)
        with closing(joint.file):
            matches = (
                verdicts(as_comparison(joint))
                if graph_only
                else report.write(joint, scratch)["matches"]
            )
    _print_matches(matches)
    if not graph_only:
        print(f"\nOpen {out / PAGE}")
    elif (out / PAGE).exists():
        log.warning("The report and tables in %s are of an earlier result.", out)


def write_report(joint: Joint, out: Path, **options: Any) -> None:
    """Write the tables and the page, and print each type's best match."""
    from cellkin import report

    _print_matches(report.write(joint, out, **options)["matches"])
    print(f"\nOpen {out / PAGE}")


def _print_matches(matches: pd.DataFrame) -> None:
    nearest = matches["best_match"].fillna("-")
    shown = matches.assign(best_match=nearest.where(matches["n_matches"] > 0, "(" + nearest + ")"))
    columns = [
        "species",
        "type",
        "n_cells",
        "other_species",
        "best_match",
        "score",
        "probability",
        "verdict",
    ]
    print(shown[columns].to_string(index=False, float_format="%.2f", max_rows=MAX_LINES))


def select_genes(atlas: Path, out: Path, slot: Mapping[str, Any], **options: Any) -> None:
    """Write the ranked genes, and print the first few."""
    output.check_outputs([out], [atlas])
    table = rank_genes(atlas, AtlasOptions(**slot), **options)
    with output.staged(out.parent) as scratch:
        output.write_csv(table, scratch / out.name)
    first = ", ".join(table["gene"].head(10))
    print(f"Selected {table['selected'].sum():,} of {len(table):,} genes. The first are {first}.")
