"""How the expression of homologs differs between the two types of each match."""

import numpy as np
import pandas as pd

from cellkin import keys
from cellkin.core.atlas import pooling
from cellkin.core.compute import matrices
from cellkin.core.stats import differences
from cellkin.core.stats.differences import Pseudobulk
from cellkin.errors import InputError
from cellkin.io.tables.annotations import label_column
from cellkin.options import PerSpecies, per_species
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison
from cellkin.tl.genes.shared import gene_groups, group_members
from cellkin.tl.tables import explained, stack
from cellkin.tl.types.scores import MATCH, matched_pairs, why_no_genes

MIN_CELLS = 5  # of a type in a donor; fewer are mostly doublets and mislabelled cells
_COLUMNS = (
    "species_a type_a species_b type_b group symbols_a symbols_b level_a level_b difference "
    "shared_difference specific_difference"
)
_TESTS = " p_value q_value difference_p_value difference_q_value"


def species_differences(
    joint: Joint, labels: Labels = None, *, sample: PerSpecies[str] = None
) -> pd.DataFrame:
    """Compare the expression of each group of homologs between the two types of each match.

    Much of a difference is the same in every type, because of the protocol, the annotation or the
    species as a whole. That part is told apart from the part that is particular to one type.

    Without `sample` there are no p-values. The cells of one animal are not independent, so a test
    that took them for replicates would call nearly every gene significant.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.
    sample
        The column of donors, or one for each species. Each donor's cells of a type are summed, and
        the donors are the replicates of a moderated t-test. A match needs three donors in all.

    Returns
    -------
    A row for each match and group (see `shared_expression`) with enough counts to compare, with the
    largest specific differences first: `species_a`, `type_a`, `species_b`, `type_b`, `group`, and its
    `symbols_a` and `symbols_b`; `level_a` and `level_b` in log2 counts per million; `difference`, the
    first less the second; `shared_difference`, its median over all matches, or 0 if there are under
    three; and `specific_difference`, the rest. With `sample`, `p_value` and `q_value` test the specific
    difference, and `difference_p_value` and `difference_q_value` the whole. False discoveries are
    controlled within each match, apart for its 1,000 best-expressed groups and for the rest.
    """
    comparison, tables = as_comparison(joint, labels), []
    columns = per_species(sample, comparison.species, "--sample")
    donors = {name: _donors(comparison, name, column) for name, column in columns.items()}
    matches, tested = matched_pairs(comparison)[MATCH], any(columns.values())
    bulks = {name: _pseudobulks(comparison, name, own, matches) for name, own in donors.items()}
    for (a, b), own in matches.groupby(["species_a", "species_b"], sort=False):
        own = own[own["type_a"].isin(list(bulks[a])) & own["type_b"].isin(list(bulks[b]))]
        if len(own):
            tables += _compare(comparison, own, bulks[a], bulks[b], tested)
    table = stack(tables, _COLUMNS + _TESTS * tested)
    if tested and len(table) and table["p_value"].isna().all():
        raise InputError(
            f"No match has three donors with {MIN_CELLS} cells or more in {sample!r}, so nothing can "
            "be tested. Name a column of donors, or leave --sample out."
        )
    return explained(
        table, "species differences", why_no_genes(comparison, "no gene has enough counts")
    )


def _donors(comparison: Comparison, species: str, column: str | None) -> np.ndarray:
    cells = comparison.cells(species)
    if (name := comparison.column(column)) is None:
        return np.zeros(len(cells), int)
    codes = label_column(comparison.joint.obs[[name]].iloc[cells], name, "the result").codes
    if (codes < 0).all():
        raise InputError(
            f"{species!r} has no values in {column!r}. Give --sample for each species."
        )
    return codes.astype(int)


def _pseudobulks(
    comparison: Comparison, species: str, donors: np.ndarray, matches: pd.DataFrame
) -> dict[str, Pseudobulk]:
    """The counts of each matched type in each donor, by groups of homologs."""
    types, cells, n_donors = comparison.types[species], comparison.cells(species), donors.max() + 1
    matched = [matches[f"type_{end}"][matches[f"species_{end}"] == species] for end in "ab"]
    used = types.labels.isin(pd.concat(matched)) & (donors >= 0)
    units, places, sizes = np.unique(
        (types.labels.codes.astype(int) * n_donors + donors) * used - ~used,
        return_inverse=True,
        return_counts=True,
    )
    members = matrices.graph_of(places[:, None], used[:, None].astype(np.float32), len(units))
    sums = np.zeros((len(units), len(comparison.genes(species))), np.float32)
    totals = comparison.joint.obs.get(keys.TOTAL)
    for span, block in comparison.expression(species):
        counts = pooling.linear(block)
        if totals is not None:  # format 1 has none, and its cells count as equally deep
            counts = matrices.scale_rows(
                matrices.normalize_rows(counts), totals.to_numpy(np.float32)[cells[span]]
            )
        pooling.add_pools(matrices.parts(members[span].T.tocsr()), matrices.parts(counts), 0, sums)
    kept = (units >= 0) & (sizes >= MIN_CELLS)
    sums, (codes, numbers) = (
        sums[kept] @ gene_groups(comparison, species),
        np.divmod(units[kept], n_donors),
    )
    return {
        types.names[code]: Pseudobulk(numbers[codes == code], sums[codes == code])
        for code in np.unique(codes)
    }


def _compare(
    comparison: Comparison,
    matches: pd.DataFrame,
    first: dict[str, Pseudobulk],
    second: dict[str, Pseudobulk],
    tested: bool,
) -> list[pd.DataFrame]:
    members, (a, _, b, _) = group_members(comparison), matches.iloc[0]
    symbols = [_symbols(members[members["species"] == name]) for name in (a, b)]
    groups = np.flatnonzero((symbols[0] != "") & (symbols[1] != ""))
    names = {
        "group": members["group"].cat.categories.to_numpy(object),
        "symbols_a": symbols[0],
        "symbols_b": symbols[1],
    }
    fits = [
        differences.fit(
            Pseudobulk(2 * first[x].donors, first[x].counts[:, groups]),
            Pseudobulk(2 * second[y].donors + 1, second[y].counts[:, groups]),
        )
        for x, y in zip(matches["type_a"], matches["type_b"], strict=True)
    ]
    shared, whole = differences.shared_difference(fits), [one.difference for one in fits]
    specific, tests = [own - shared for own in whole], {}
    if tested:
        tests[""] = differences.p_values(fits, differences.own_residuals(fits), specific)
        tests["difference_"] = differences.p_values(fits, [one.residuals for one in fits], whole)
    tables = []
    for n, (match, one) in enumerate(zip(matches.to_dict("records"), fits, strict=True)):
        rows = np.flatnonzero(one.detected)
        rows = rows[np.argsort(-abs(specific[n][rows]), kind="stable")]
        figures = {
            "level_a": one.levels[0],
            "level_b": one.levels[1],
            "difference": whole[n],
            "shared_difference": shared,
            "specific_difference": specific[n],
        }
        columns = {key: own[groups[rows]] for key, own in names.items()} | {
            key: own[rows] for key, own in figures.items()
        }
        for start, found in tests.items():
            columns |= {
                f"{start}p_value": found[n][rows],
                f"{start}q_value": differences.q_values(
                    found[n][rows], np.maximum(*one.levels)[rows]
                ),
            }
        tables.append(pd.DataFrame(match | columns))
    return tables


def _symbols(members: pd.DataFrame) -> np.ndarray:
    """For every group, its genes of one species as text."""
    texts = np.full(len(members["group"].cat.categories), "", object)
    for code, symbol in zip(members["group"].cat.codes, members["symbol"], strict=True):
        texts[code] += f", {symbol}" if texts[code] else symbol
    return texts
