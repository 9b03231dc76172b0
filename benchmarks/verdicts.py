"""Fit the models of core/stats/probability.py, and score them on data sets that were left out of the fit.

Usage: python benchmarks/verdicts.py CASES RESULTS [PLOT.png]

Every case of CASES is mapped, and so are alterations of each whole one (see alterations.py). The
results are kept in the folder RESULTS, and used again. This prints the coefficients fitted to all of
them, and then the figures of each case under models that never saw its data set.

right, false  Types of 10 cells or more with the right verdict, and with a wrong one; the rest are
              uncertain. A type is shared when the other species has 5 cells of its truth.
precision     Cells with a counterpart and a confidence over 0.9 whose label is right.
coverage      The share of a shared type's cells that are so sure, averaged over the types.
"""

import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import cases
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from accuracy import markdown, with_mean
from alterations import alterations
from sklearn.linear_model import LogisticRegression

import cellkin as ck
from cellkin.core.stats import probability
from cellkin.tl.comparison import Comparison, Types
from cellkin.tl.types import transfer, verdicts
from cellkin.tl.types.evidence import Pairs, compare
from cellkin.tl.types.scores import score_table

MIN_CELLS, MIN_PARTNERS, SURE = 10, 5, 0.9
UNANIMOUS = 0.99
CELLS_IN_FIT = 400  # of each species of a result
# A result counts for less than its rows, or the two with hundreds of types would decide alone.
# Each whole case has 8 alterations, which are harder than real use and together count as one case.
ROWS_POWER, UNALTERED_WEIGHT = 0.75, 8


class Result:
    """A mapped case, with the truth of its cells and types."""

    def __init__(self, path: Path, data_set: tuple) -> None:
        self.name, self.data_set, self.comparison = (
            path.stem,
            data_set,
            Comparison(path, "cell_type"),
        )
        self.altered, self.shuffled = "-" in self.name, self.name.endswith("shuffled")
        truth, types = self.comparison.joint.obs["truth"].astype(object), self.comparison.types
        self.cells = {name: truth.iloc[own.cells] for name, own in types.items()}
        self.truths: dict[str, Types] = {}
        self.types = {
            name: self.cells[name].groupby(own.labels, observed=False).first()
            for name, own in types.items()
        }

    def forget(self) -> None:
        """Drop the probabilities of an earlier fit, and keep the evidence."""
        self.comparison.memory.pop((score_table.__wrapped__, ()), None)
        for kept in self.comparison.memory.values():
            if isinstance(kept, Pairs):
                for name in ("probability", "match"):
                    vars(kept).pop(name, None)

    def partners(self, species: str, other: str) -> np.ndarray:
        return self.types[species].map(self.cells[other].value_counts()).fillna(0).to_numpy()

    def pair_rows(self) -> Iterator[pd.DataFrame]:
        for a, b in self.comparison.pairs():
            pairs = compare(self.comparison, self.comparison.types[a], self.comparison.types[b])
            first, second = (
                self.types[name].notna().to_numpy() & (sizes >= MIN_PARTNERS)
                for name, sizes in zip((a, b), pairs.sizes, strict=True)
            )
            forward, back = pairs.shares
            leading = (forward == forward.max(axis=1, keepdims=True)) | (back == back.max(axis=0))
            used = first[:, None] & second & leading
            same = self.types[a].to_numpy(object)[:, None] == self.types[b].to_numpy(object)
            rows = pd.DataFrame({name: values[used] for name, values in pairs.features.items()})
            yield rows.assign(outcome=same[used] & (not self.shuffled))

    def none_rows(self) -> Iterator[pd.DataFrame]:
        for a, b in self.comparison.directions():
            pairs = compare(self.comparison, self.comparison.types[a], self.comparison.types[b])
            rows = pd.DataFrame(verdicts.none_features(pairs))
            yield rows.assign(outcome=self.partners(a, b) == 0)[self.judged(a, b)]

    def cell_rows(self) -> Iterator[pd.DataFrame]:
        """With the truth as the label: a vote that is split among subtypes would count as right."""
        for a, b in self.comparison.directions():
            truths = Types(b, self.comparison.cells(b), pd.Categorical(self.cells[b]))
            truths = self.truths.setdefault(b, truths)
            cells = transfer.own_cells(self.comparison, a)
            winner, share = transfer.vote(cells.edges[b], truths)
            pairs = compare(self.comparison, self.comparison.clusters(a), truths)
            features = transfer.cell_features(pairs, cells.clusters, winner, cells.alignment[b])
            own = self.cells[a].to_numpy(object)
            right = (own == truths.names[winner]) & (not self.shuffled)
            rows = pd.DataFrame(features).assign(outcome=right)[pd.notna(own) & (share > UNANIMOUS)]
            yield rows.sample(min(CELLS_IN_FIT, len(rows)), random_state=0)

    def judged(self, a: str, b: str) -> np.ndarray:
        partners, sizes = self.partners(a, b), self.comparison.types[a].sizes
        known = self.types[a].notna().to_numpy() & (sizes >= MIN_CELLS)
        return known & ((partners == 0) | (partners >= MIN_PARTNERS))

    def outcomes(self) -> pd.DataFrame:
        """Each judged type's probability, and whether its best match and its verdict are right."""
        parts = []
        for (a, b), rows in verdicts.verdicts(self.comparison).groupby(
            ["species", "other_species"]
        ):
            found, shared = rows["best_match"].map(self.types[b]), self.partners(a, b) > 0
            hit = found.to_numpy(object) == self.types[a].to_numpy(object)
            match, none = rows["n_matches"] > 0, rows["verdict"] == verdicts.NONE
            rows = rows.assign(
                hit=np.where(found.notna(), hit, np.nan),
                right=(match & hit) | (none & ~shared),
                false=(match & ~hit) | (none & shared),
            )
            parts.append(rows[self.judged(a, b) & ~(match & found.isna())])
        return pd.concat(parts)

    def confidence(self) -> dict[str, float]:
        parts = []
        for (a, b), rows in ck.tl.transfer_labels(self.comparison).groupby(
            ["species", "other_species"]
        ):
            truth = self.cells[a].to_numpy(object)
            shared = self.cells[a].isin(self.cells[b].dropna()).to_numpy()
            parts.append(
                rows.assign(truth=truth, shared=shared, found=rows["predicted"].map(self.types[b]))
            )
        cells = pd.concat(parts).dropna(subset="truth")
        cells["sure"] = cells["has_counterpart"] & (cells["confidence"] > SURE)
        sure = cells[cells["sure"] & cells["found"].notna()]
        return {
            "precision": (sure["found"] == sure["truth"]).mean() if len(sure) else 1,
            "coverage": cells[cells["shared"]].groupby(["species", "truth"])["sure"].mean().mean(),
        }


def mapped(folder: Path, out: Path) -> Iterator[Result]:
    for case in cases.find(folder, []):
        atlases = cases.read(case)
        inputs = [(case.name, atlases, case / "maps")]
        if case.name in cases.WHOLE:
            altered = alterations(atlases, ck.homology.read(case / "maps", genes=atlases))
            inputs += [(f"{case.name}-{name}", *rest) for name, *rest in altered]
        for name, own, homology in inputs:
            if not (path := out / f"{name}.h5ad").exists():
                ck.tl.align(own, homology, graph_only=True, out=path)
            yield Result(path, cases.data_set(atlases))


def fit(results: list[Result]) -> None:
    """Set the three models in turn, as the later ones take the first one's probabilities."""
    steps: list[tuple[dict, Callable]] = [
        (probability.PAIR, Result.pair_rows),
        (probability.NONE, Result.none_rows),
        (probability.CELL, Result.cell_rows),
    ]
    for model, rows_of in steps:
        tables = [pd.concat(rows_of(result)) for result in results]
        weights = np.concatenate(
            [
                np.full(
                    len(table),
                    (1 if result.altered else UNALTERED_WEIGHT) / max(len(table), 1) ** ROWS_POWER,
                )
                for result, table in zip(results, tables, strict=True)
            ]
        )
        features = pd.concat(tables)
        outcomes = features.pop("outcome").astype(bool)
        found = LogisticRegression(alpha=1 / 30, max_iter=1000).fit(
            features, outcomes, weights / weights.mean()
        )
        values = np.round([*found.intercept_, *found.coef_[0]], 2).tolist()
        model.update(zip(["intercept", *features], values, strict=True))
        for result in results:
            result.forget()


def calibration(types: pd.DataFrame, plot: list[str]) -> pd.DataFrame:
    types = types.dropna(subset="hit")
    bins = types.groupby(
        pd.cut(types["probability"], np.linspace(0, 1, 6).round(1), include_lowest=True),
        observed=True,
    )
    table = bins.agg(
        probability=("probability", "mean"), right=("hit", "mean"), types=("hit", "size")
    )
    for path in plot:
        figure, ax = plt.subplots(figsize=(4, 4), layout="constrained")
        ax.fill_between([0, 1], [-0.1, 0.9], [0.1, 1.1], color="0.92", label="within 0.1")
        ax.plot(
            table["probability"], table["right"], "o-", color="#0072B2", label="left-out data sets"
        )
        for row in table.itertuples():
            ax.annotate(
                f"{row.types} types",
                (row.probability, row.right),
                (-12, -16),
                textcoords="offset points",
                size=8,
            )
        ax.set(
            xlim=(0, 1),
            ylim=(0, 1),
            xlabel="mean probability",
            ylabel="share of best matches that are right",
        )
        ax.legend(loc="upper left", frameon=False)
        figure.savefig(path, dpi=110)
    return table.rename(index=str)


def main(folder: str, out: str, *plot: str) -> None:
    logging.getLogger("cellkin").setLevel(logging.ERROR)
    results = list(mapped(Path(folder), Path(out)))
    fit(results)
    for name in ("PAIR", "NONE", "CELL"):
        print(name, "=", getattr(probability, name), flush=True)
    figures, types = {}, {}
    for data_set in dict.fromkeys(result.data_set for result in results):
        fit([result for result in results if result.data_set != data_set])
        for result in (result for result in results if result.data_set == data_set):
            result.forget()
            types[result.name] = found = result.outcomes()
            figures[result.name] = found[["right", "false"]].mean().to_dict() | result.confidence()
    table = pd.DataFrame(figures, dtype=float).T
    kinds = table.index.str.partition("-").get_level_values(2).str.rstrip("01")
    print(markdown(with_mean(table[kinds == ""])), end="\n\n")
    altered = table.groupby(kinds).mean().drop(["", "shuffled"])
    print(markdown(with_mean(altered)), end="\n\n")
    shuffled = pd.concat(types[name] for name in table.index[kinds == "shuffled"])
    print("With shuffled homology:", shuffled["verdict"].value_counts().to_dict(), end="\n\n")
    print(
        markdown(
            calibration(pd.concat(types[name] for name in table.index[kinds == ""]), list(plot))
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
