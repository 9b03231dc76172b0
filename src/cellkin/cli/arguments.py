"""From `SPECIES=VALUE` arguments to the values that the API takes."""

from collections.abc import Sequence
from pathlib import Path

from cellkin.errors import InputError, unknown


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


def all_values(arguments: Sequence[str] | None, species: Sequence[str]) -> dict[str, list[str]]:
    """Each species' values: those given for all, then those given for it alone."""
    shared: list[str] = []
    own: dict[str, list[str]] = {name: [] for name in species}
    for argument in arguments or ():
        name, equals, value = argument.partition("=")
        if equals and name in own:
            own[name].append(value)
        elif equals and name and ":" not in name and not Path(argument).exists():
            raise unknown("species", name, species, "the atlases")
        else:
            shared.append(argument)
    return {name: shared + values for name, values in own.items()}


def one_value(arguments: Sequence[str] | None, species: Sequence[str]) -> dict[str, str]:
    """Each species' value, if it has one. One given for it alone beats one given for all."""
    return {name: values[-1] for name, values in all_values(arguments, species).items() if values}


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
