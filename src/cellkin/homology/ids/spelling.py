"""Matching two lists of gene names that may be spelt differently."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from random import Random

import numpy as np

MIN_SHARE = 0.05  # of the shorter list; fewer matches than this are accidents

TRIAL = 400  # names; at that share, 20 of them would match
NOT_NAMES = ("NA", "NaN")  # unless a gene is called just that
_NUMBERED = re.compile(r"(?:\.\d+)+$", re.MULTILINE)
_VERSION = re.compile(r"\.\d+$", re.MULTILINE)
_ACCESSION_VERSION = re.compile(r"^((?:ENS[A-Z]*|[NXY][MPR]_)\d{6,})\.\d+$", re.MULTILINE)
_PUNCTUATION = re.compile(r"[^\w\n.]|_")
_LEADING_X = re.compile(r"^X(?=[\d.])", re.MULTILINE)
_PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9]*_")


@dataclass(frozen=True)
class Spelling:
    """One way to rewrite a list of names before comparing."""

    prefix: str = ""
    version: re.Pattern[str] | None = None
    punctuation: bool = False
    case: bool = False

    def apply(self, names: Sequence[str]) -> list[str]:
        # One pass over the joined names is several times faster than a pass over each.
        if self == Spelling():
            return list(names)
        joined = "\n".join(names)
        if joined.count("\n") >= len(names):
            joined = "\n".join(name.replace("\n", " ") for name in names)
        if self.prefix:
            joined = f"\n{joined}".replace(f"\n{self.prefix}", "\n")[1:]
        if self.version:
            joined = self.version.sub(r"\1" if self.version.groups else "", joined)
        if self.punctuation:
            joined = _LEADING_X.sub("", _PUNCTUATION.sub(".", joined))
        return (joined.lower() if self.case else joined).split("\n") if len(names) else []


class Names:
    """A list of names, with what comparing it loosely needs. Empty names match nothing."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = list(names)
        self.distinct = [name for name in dict.fromkeys(self.all) if name]

    @cached_property
    def prefix(self) -> str:
        """A prefix such as SAMap's `hu_`, if nearly every name has it."""
        start = _PREFIX.match(self.distinct[len(self.distinct) // 2]) if self.distinct else None
        if start is None:
            return ""
        sharing = sum(name.startswith(start[0]) for name in self.distinct)
        return start[0] if sharing >= 0.9 * len(self.distinct) else ""

    @cached_property
    def versioned(self) -> bool:
        """Whether a final `.1` is this list's habit, rather than part of a few names."""
        return 2 * len(_VERSION.findall("\n".join(self.distinct))) > len(self.distinct)

    @cached_property
    def loosest(self) -> list[list[str]]:
        """Each name as no rule can tell it from its like: whole, and without the prefix."""
        spelt = (Spelling(one, None, True, True).apply(self.distinct) for one in {"", self.prefix})
        return [Spelling(version=_NUMBERED).apply(keys) for keys in spelt]

    @cached_property
    def loose_keys(self) -> list[tuple[set[str], set[str]]]:
        """Loose forms with and without case: of the whole names, then without their prefix."""
        forms = []
        for prefix in dict.fromkeys(["", self.prefix]):
            keys = Spelling(prefix, _VERSION if self.versioned else None, True).apply(self.distinct)
            if self.versioned:
                keys += Spelling(prefix, None, True).apply(self.distinct)
            forms.append((set(keys), {key.lower() for key in keys}))
        return forms


@dataclass(frozen=True)
class Overlap:
    """The share of the shorter of two lists that the other holds, and how many names that is."""

    cased: float = 0.0
    any_case: float = 0.0
    count: float = 0.0  # a match that needs another letter case counts half

    @property
    def enough(self) -> bool:
        return self.any_case >= MIN_SHARE

    @property
    def exact(self) -> bool:
        # A column of two species in turn has only half its names in either's case.
        return self.enough and 4 * self.cased >= self.any_case


def overlap(names: Names, genes: Names) -> Overlap:
    """Estimate quickly how well two lists match."""
    shorter = max(1, min(len(names.distinct), len(genes.distinct)))
    # Most columns of a table match nothing, which a few of their names are enough to show.
    if shorter > 4 * TRIAL:
        trial = Random(0).sample(names.distinct, TRIAL * len(names.distinct) // shorter)
        if not overlap(Names(trial), genes).count:
            return Overlap()
    # A prefix is dropped from one side only: PBANKA_0100 is not PF3D7_0100.
    forms = [(names.loose_keys[0], theirs) for theirs in genes.loose_keys]
    forms += [(ours, genes.loose_keys[0]) for ours in names.loose_keys[1:]]
    cased, any_case = (
        min(shorter, max(len(ours[folded] & theirs[folded]) for ours, theirs in forms))
        for folded in (0, 1)
    )
    return Overlap(cased / shorter, max(cased, any_case) / shorter, (cased + any_case) / 2)


def _rules(names: Names, genes: Names, any_case: bool) -> Iterable[tuple[str, Spelling, Spelling]]:
    """Each loose rule's name and how it rewrites the two sides, strictest first."""
    prefixes = dict.fromkeys([("", ""), ("", genes.prefix), (names.prefix, "")])
    versions = [(None, None), (_VERSION, None), (None, _VERSION), (_ACCESSION_VERSION,) * 2]
    for case, version, prefix, punctuation in product(
        range(1 + any_case), versions, prefixes, (0, 1)
    ):
        used = {
            "R's spelling": punctuation,
            "prefix": any(prefix),
            "version": any(version),
            "letter case": case,
        }
        name = " + ".join(label for label, on in used.items() if on)
        ours, theirs = (
            Spelling(prefix[n], version[n], bool(punctuation), bool(case)) for n in (0, 1)
        )
        if name:
            yield name, ours, theirs


def _worth_trying(names: Names, genes: Names, taken: set[str]) -> tuple[list[str], list[str]]:
    """Only the names that the loosest of all rules would match, which spares most of the work."""
    ours, theirs = (
        [
            (name, key)
            for keys in own.loosest
            for name, key in zip(own.distinct, keys, strict=True)
            if name not in taken
        ]
        for own in (names, genes)
    )
    common = {key for _, key in ours}.intersection(key for _, key in theirs)
    first, second = (
        list(dict.fromkeys(n for n, key in own if key in common)) for own in (ours, theirs)
    )
    return first, second


def match(names: Names, genes: Names, any_case: bool = True) -> tuple[np.ndarray, Counter[str]]:
    """Find each name's place among the genes, or -1, and count the genes that each rule matched.

    A loose rule takes only genes that no stricter rule took, and only where it is unambiguous.
    """
    place_of = {gene: place for place, gene in reversed(list(enumerate(genes.all)))}
    found = {name: place_of[name] for name in names.distinct if name in place_of}
    tally = Counter({"exact": len(found)})
    left, free = _worth_trying(names, genes, {*found, *NOT_NAMES})
    # Where `gcg` stands beside a matched `Gcg` time and again, letter case tells species apart.
    twins = len(names.distinct) - len(set(map(str.lower, names.distinct)))
    any_case = any_case and (not found or twins <= max(2, MIN_SHARE * len(found)))
    for rule, ours, theirs in _rules(names, genes, any_case):
        if not (left and free):
            break
        our_keys, their_keys = ours.apply(left), theirs.apply(free)
        if not (common := set(our_keys) & set(their_keys)):
            continue
        # Several versions or isoforms of one id are one gene; several spellings are not.
        isoforms = ours.version is _VERSION and names.versioned
        stems = Spelling(version=ours.version).apply(left) if isoforms else left
        claims = Counter(key for key, _ in set(zip(our_keys, stems, strict=True)))
        offers = Counter(their_keys)
        gene_of = {
            key: gene
            for key, gene in zip(their_keys, free, strict=True)
            if key in common and claims[key] == offers[key] == 1
        }
        for key, name in zip(our_keys, left, strict=True):
            if key in gene_of:
                found[name] = place_of[gene_of[key]]
        taken = set(gene_of.values())
        tally[rule] += len(taken)
        left = [name for name in left if name not in found]
        free = [gene for gene in free if gene not in taken]
    return np.array([found.get(name, -1) for name in names.all], np.int64), +tally
