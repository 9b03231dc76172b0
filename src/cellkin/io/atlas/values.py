"""Which slot of an atlas holds counts, or logs that can be undone."""

import re
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.errors import InputError, unknown
from cellkin.io.atlas.formats import Slot, Stored
from cellkin.io.atlas.rows import by_rows, peek

VALUE_KINDS = ("counts", "log")
LOG_BASES = (np.e, 2.0, 10.0)
MAX_LOG = 30  # log2 of a billion
PEEKS, ROWS_PER_PEEK = 4, 50
_COUNTS = re.compile("count|umi|raw", re.I)
_PART_OF_COUNTS = re.compile("spliced|ambiguous|spanning|nascent|mature|intron|ambient", re.I)


class Kind(Enum):
    """What a slot's values look like, in the words of a message."""

    WHOLE = "whole counts"
    FRACTIONAL = "non-integer counts"
    LOG = "log-normalised values"
    UNCLEAR = "values that are not clearly counts or logs"
    SCALED = "scaled (negative) values"
    BROKEN = "NaN or infinite values"
    EMPTY = "only zeros"


USABLE = Kind.WHOLE, Kind.FRACTIONAL, Kind.LOG  # best first


@dataclass(frozen=True)
class Choice:
    """A slot, and what it holds."""

    name: str
    slot: Slot
    kind: Kind
    log_base: float | None = None
    scaled_counts: bool = False  # each cell is whole counts times a factor
    values_per_cell: float = 0


def choose_slot(stored: Stored, layer: str | None, values: str | None, who: str) -> Choice:
    """Find the counts, or else the logs. `layer` and `values` override what they name."""
    slots = stored.slots
    if values is not None and values not in VALUE_KINDS:
        raise unknown("kind of --values", values, VALUE_KINDS)
    if layer is not None and layer not in slots:
        raise unknown("layer", layer, slots, who)
    if not slots:
        raise InputError(f"{who} holds no expression matrix.")
    # Said without a layer, --values describes X.
    first = layer or ("X" if "X" in slots else next(iter(slots)))
    seen = [_inspect(first, stored, values)]
    if layer is None and seen[0].kind != Kind.WHOLE and not (values and seen[0].kind in USABLE):
        seen += [_inspect(name, stored, values) for name in slots if name != first]
    offered = [one for one in seen if layer or not _PART_OF_COUNTS.search(one.name)]
    for kind in USABLE:
        if fitting := [choice for choice in offered if choice.kind == kind]:
            return _unless_unrelated(_prefer(fitting, who), seen[0], who)
    tried = "; ".join(f"{choice.name} has {choice.kind.value}" for choice in seen)
    fix = (
        "Say what they are with --values counts or --values log, or choose a slot with --layer."
        if any(choice.kind == Kind.UNCLEAR for choice in seen)
        else "Give the raw counts, or name their slot with --layer."
    )
    raise InputError(f"{who} has no usable expression: {tried}. {fix}")


def _unless_unrelated(choice: Choice, first: Choice, who: str) -> Choice:
    """A layer of any other name stands in for X only if the same genes are on in the same cells."""
    named = (
        choice is first or _COUNTS.search(choice.name) or first.kind not in (*USABLE, Kind.UNCLEAR)
    )
    if not named and choice.values_per_cell != first.values_per_cell:
        raise InputError(
            f"{who} has {first.kind.value} in {first.name}, and other {choice.kind.value} in the layer "
            f"{choice.name!r}. Choose with --layer {first.name} or --layer {choice.name}."
        )
    return choice


def _prefer(fitting: list[Choice], who: str) -> Choice:
    """The slot with the most genes, then the most usual name."""
    most = max(len(choice.slot.var) for choice in fitting)
    widest = {choice.name: choice for choice in fitting if len(choice.slot.var) == most}
    for name in ("counts", "X", "raw"):
        if name in widest:
            return widest[name]
    if len(widest) > 1:
        raise InputError(
            f"{who} has {fitting[0].kind.value} in several layers ({', '.join(widest)}), and none "
            "is named 'counts'. Choose one with --layer."
        )
    return widest.popitem()[1]


def _inspect(name: str, stored: Stored, declared: str | None) -> Choice:
    slot = replace(stored.slots[name], matrix=by_rows(stored.slots[name].matrix))
    n_rows = slot.matrix.shape[0]
    spans = _spread_spans(n_rows)
    sample = peek(slot.matrix, spans)
    kind, base = classify(sample, declared)
    if kind == Kind.UNCLEAR and stored.log1p is not None and name in ("X", "raw") and not declared:
        kind, base = Kind.LOG, float(stored.log1p.get("base") or np.e)
    scaled = kind in (Kind.FRACTIONAL, Kind.LOG) and _in_whole_steps(
        undo_log(sample, base) if base else sample
    )
    return Choice(name, slot, kind, base, scaled, sample.nnz / sample.shape[0])


def _spread_spans(n_rows: int) -> list[slice]:
    starts = np.unique(np.linspace(0, max(n_rows - ROWS_PER_PEEK, 0), PEEKS).astype(int))
    return [slice(start, min(start + ROWS_PER_PEEK, n_rows)) for start in starts.tolist()]


def fault(values: np.ndarray) -> Kind | None:
    """What makes these values unusable, if anything."""
    lowest, highest = values.min(initial=0), values.max(initial=0)
    if not (np.isfinite(lowest) and np.isfinite(highest)):
        return Kind.BROKEN
    return Kind.SCALED if lowest < 0 else None


def classify(sample: csr_array, declared: str | None = None) -> tuple[Kind, float | None]:
    """Tell what some rows hold, with the base if they are logs."""
    if problem := fault(sample.data):
        return problem, None
    if not sample.nnz:
        return Kind.EMPTY, None
    sample = sample[np.diff(sample.indptr) > 0]
    small = sample.data.max() <= MAX_LOG
    if declared != "log" and np.array_equal(sample.data, np.rint(sample.data)):
        return Kind.WHOLE, None
    if declared == "counts" or not small:
        return (Kind.UNCLEAR if declared == "log" else Kind.FRACTIONAL), None
    if declared is None and _equal_totals(sample, 1e-5):
        return Kind.FRACTIONAL, None
    for base in LOG_BASES:
        if _looks_normalized(undo_log(sample, base)):
            return Kind.LOG, base
    if declared == "log":
        return Kind.LOG, np.e
    return (Kind.FRACTIONAL if _looks_normalized(sample) else Kind.UNCLEAR), None


def undo_log(block: csr_array, base: float) -> csr_array:
    """From `log(x + 1)` back to `x`."""
    return matrices.with_values(block, np.expm1(block.data.astype(np.float64) * np.log(base)))


def _looks_normalized(rows: csr_array) -> bool:
    return _equal_totals(rows, 2e-3) or _in_whole_steps(rows)


def _equal_totals(rows: csr_array, tolerance: float) -> bool:
    totals = matrices.reduce_rows(np.add, rows, np.float64)
    return bool(np.ptp(totals) < tolerance * totals.mean())


def _in_whole_steps(rows: csr_array) -> bool:
    """Whether rows are whole multiples of their smallest value, as scaled counts are."""
    ratios = _over_smallest(rows).data
    ratios = ratios[(ratios > 1.001) & (ratios < 50)]
    return bool(ratios.size and np.mean(np.abs(ratios - np.rint(ratios)) < 0.01) > 0.8)


def _over_smallest(rows: csr_array) -> csr_array:
    return matrices.scale_rows(rows, matrices.reciprocal(matrices.reduce_rows(np.minimum, rows)))


def as_counts(block: csr_array, choice: Choice) -> csr_array:
    """Undo the log, and the scaling too where it shows: what counts as expressed depends on it."""
    if choice.log_base:
        block = undo_log(block, choice.log_base)
    if choice.scaled_counts:
        block = _over_smallest(block)
        whole = np.rint(block.data)
        np.copyto(block.data, whole, where=np.abs(block.data - whole) < 1e-3 * whole)
    return block
