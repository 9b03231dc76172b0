"""What each command does, once its arguments are values."""

import sys
from collections.abc import Mapping
from importlib import import_module
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from cellkin import keys, tl
from cellkin.core.compute.threads import use_threads
from cellkin.errors import InputError
from cellkin.homology.search import export
from cellkin.io.atlas.reading import AtlasOptions
from cellkin.io.store import output, ownership
from cellkin.io.store.result import add_to_obsm
from cellkin.options import check_count
from cellkin.tl.comparison import Joint, as_comparison
from cellkin.tl.genes.programs import learn_programs
from cellkin.tl.types.verdicts import verdicts

RESULT, PAGE, HITS = "result.h5ad", "report.html", Path("homology")
PROJECTED, CELLS = "projected.h5ad", "cells.csv"
MAX_LINES = 400


def map_atlases(
    atlases: Mapping[str, str],
    out: Path,
    graph_only: bool = False,
    sample: Mapping[str, str] | None = None,
    **options: Any,
) -> None:
    """Align, write the result and its report, and print each type's best match."""
    if graph_only and sample:
        raise InputError(
            "--sample is for a table that --graph-only leaves out. Give it to `cellkin report`."
        )
    names = [RESULT]
    if graph_only:
        _import_igraph_alone()
    else:
        from cellkin import report  # imports matplotlib

        names += report.FILES
    searched = [pair for pair in combinations(atlases, 2) if _may_search(pair, options)]
    names += [str(HITS / name) for name in export.file_names(searched)]
    given, threads = [atlases, options], options.get("threads")
    output.check_outputs([out / name for name in names], given)
    check_count(threads, "--threads")
    # The result and its report replace the earlier ones together, or not at all.
    with use_threads(threads), output.replacing(out, "map", "report", inputs=given) as scratch:
        files: dict[str, Any] = {"out": scratch / RESULT, "hits_out": scratch / HITS, "cache": out}
        joint = tl.align(atlases, graph_only=graph_only, **files, **options)
        joint.file.close()
        comparison = as_comparison(joint)
        if graph_only:
            matches = verdicts(comparison)
        else:
            matches = report.write(comparison, scratch, sample=sample)["matches"]
            add_to_obsm(scratch / RESULT, keys.PROGRAMS, learn_programs(comparison, 0).activities)
    _print_matches(matches)
    if not graph_only:
        print(f"\nOpen {out / PAGE}")


def _import_igraph_alone() -> None:
    """igraph imports matplotlib if it can, which takes a tenth of a small run that draws nothing."""
    if "matplotlib" not in sys.modules:
        sys.modules["matplotlib"] = None  # type: ignore[assignment]
        try:
            import_module("igraph")
        finally:
            del sys.modules["matplotlib"]


def _may_search(pair: tuple[str, str], options: Mapping[str, Any]) -> bool:
    served = {None, pair, pair[::-1]} & set(options.get("homology", ()))
    return not served and options.get("reference") in (None, *pair)


def project_cells(result: Joint, atlases: Mapping[str, str], out: Path, **options: Any) -> None:
    """Write the projected cells and their labels, and print how many got each label."""
    given = [result, atlases, options]
    output.check_outputs([out / PROJECTED, out / CELLS], given)
    if out / CELLS in ownership.recorded(out, "report"):
        raise InputError(f"{out / CELLS} is part of a report. Project into another folder.")
    with output.replacing(out, "project", inputs=given) as scratch:
        new = tl.project(result, atlases, out=scratch / PROJECTED, **options)
        new.file.close()
        output.write_csv(cells := new.uns[keys.CELLS], scratch / CELLS)
    by_label = cells.groupby(["species", "other_species", "predicted"], observed=True)
    if "spread" not in cells:
        summary = by_label["confidence"].agg(n_cells="size", median_confidence="median")
        print(summary.reset_index().to_string(index=False, float_format="%.2f", max_rows=MAX_LINES))
    print(f"\nEach cell's label is in {out / CELLS}")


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
    from cellkin.pp.selection import rank_genes

    output.check_outputs([out], [atlas])
    table = rank_genes(atlas, AtlasOptions(**slot), **options)
    with output.staged(out.parent) as scratch:
        output.write_csv(table, scratch / out.name)
    first = ", ".join(table["gene"].head(10))
    print(f"Selected {table['selected'].sum():,} of {len(table):,} genes. The first are {first}.")
