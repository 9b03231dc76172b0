"""From `SPECIES=VALUE` arguments to the values that the API takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cellkin.errors import InputError, examples, unknown

ADD_UP = ("sequences", "gene_map", "obs", "subset")  # the options that take several values


def named(arguments: Sequence[str] | None, what: str) -> dict[str, str]:
    """Split arguments that must each name a species."""
    found: dict[str, str] = {}
    for argument in arguments or ():
        species, _, value = argument.partition("=")
        if not (species and value):
            raise InputError(f"Write SPECIES={what}, not {argument!r}.")
        if species in found:
            raise InputError(f"The species {species!r} is given twice. Each needs its own name.")
        found[species] = value
    return found


def _sorted(
    arguments: Sequence[str] | None, species: Sequence[str]
) -> tuple[list[str], dict[str, list[str]]]:
    """The values that are given for all species, and those that are given for each."""
    shared: list[str] = []
    own: dict[str, list[str]] = {name: [] for name in species}
    for argument in dict.fromkeys(arguments or ()):
        name, equals, value = argument.partition("=")
        if equals and name in own:
            own[name].append(value)
        elif equals and name and ":" not in name and not Path(argument).exists():
            raise unknown("species", name, species, "the atlases")
        else:
            shared.append(argument)
    return shared, own


def by_species(
    species: Sequence[str], **options: Sequence[str] | None
) -> dict[str, dict[str, Any]]:
    """Each option's value for each species that has one. Its own beats one that is given for all."""
    found: dict[str, dict[str, Any]] = {option: {} for option in options}
    for option, arguments in options.items():
        shared, own = _sorted(arguments, species)
        for name in (name for name in species if own[name] or shared):
            values = shared + own[name] if option == "subset" else own[name] or shared
            if len(values) > 1 and option not in ADD_UP:
                raise InputError(
                    f"--{option.replace('_', '-')} is given twice for {name!r}: {examples(values)}. Keep one."
                )
            is_number = option == "min_counts" and values[0].isdecimal()
            found[option][name] = (
                values if option in ADD_UP else int(values[0]) if is_number else values[0]
            )
    return found


def all_named(arguments: Sequence[str], what: str) -> dict[str, list[str]]:
    """Split arguments that must each name a species, which may have several."""
    found: dict[str, list[str]] = {}
    for argument in arguments:
        ((species, value),) = named([argument], what).items()
        found.setdefault(species, []).append(value)
    return found


def by_pair(
    arguments: Sequence[str] | None, species: Sequence[str]
) -> dict[tuple[str, str] | None, list[str]]:
    """Sort `[A:B=]PATH` arguments by their pair; `None` stands for every pair."""
    pairs = {f"{a}:{b}": (a, b) for a in species for b in species if a != b}
    found: dict[tuple[str, str] | None, list[str]] = {}
    for argument in arguments or ():
        name, equals, value = argument.partition("=")
        if equals and name in pairs:
            found.setdefault(pairs[name], []).append(value)
        elif equals and name in species:
            found.setdefault(None, []).append(value)
        elif equals and ":" in name and not Path(argument).exists():
            raise unknown("pair of species", name, pairs)
        else:
            found.setdefault(None, []).append(argument)
    return found
