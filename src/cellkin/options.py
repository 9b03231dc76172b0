"""Checking what the user asked for, before any work."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cellkin.core.parameters import FEATURES, PRESETS, Parameters
from cellkin.errors import InputError, unknown

type PerSpecies[Value] = Value | Mapping[str, Value | None] | None
Seed = int | np.random.Generator | None

MAX_K = 200
MIN_SAMPLE = 100


def check_species(given: Mapping[str, Any], what: str) -> list[str]:
    """The species' names, once there are enough of them."""
    if not isinstance(given, Mapping) or len(given) < 2:
        raise InputError(f"Give two or more {what}, each under its species' name.")
    if not all(isinstance(name, str) and name.strip() for name in given):
        raise InputError(f"Species' names must be text that is not empty, not {list(given)}.")
    return list(given)


def per_species(value: Any, species: Sequence[str], option: str) -> dict[str, Any]:
    """Spell out an option that is given for all species, or as a dict for some."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(species, value)
    for name in value:
        if name not in species:
            raise unknown("species", name, species, f"the atlases, but {option} names it")
    return {name: value.get(name) for name in species}


def listed(value: Any) -> list[Any]:
    """An option that takes one value or several."""
    return (
        []
        if value is None
        else list(value)
        if isinstance(value, list | tuple | np.ndarray)
        else [value]
    )


def optional_path(path: str | PathLike[str] | None) -> Path | None:
    """A path as the user typed it, with `~` spelt out."""
    return None if path is None else Path(path).expanduser()


def check_count(
    value: int | None, option: str, lowest: int = 1, highest: int | None = None
) -> None:
    """Stop unless an optional whole number is in range."""
    if value is None:
        return
    if not isinstance(value, Integral) or value < lowest or (highest and value > highest):
        bounds = f"from {lowest} to {highest}" if highest else f"of {lowest} or more"
        raise InputError(f"{option} must be a whole number {bounds}, not {value!r}.")


def seed_of(rng: Seed) -> int:
    """One number that each part of a run starts its own generator from."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**31))
    check_count(rng, "--seed", 0, 2**63 - 1)
    return int(rng)


def parameters_of(preset: str, **changes: Any) -> Parameters:
    """A preset, with the values that the user gave in place of its own."""
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    parameters = replace(PRESETS[preset], **{k: v for k, v in changes.items() if v is not None})
    if parameters.features not in FEATURES:
        raise unknown("kind of --features", parameters.features, FEATURES)
    check_count(parameters.k, "--k", 1, MAX_K)
    check_count(parameters.sample_size, "--sample-size", MIN_SAMPLE)
    check_count(parameters.iterations, "--iterations")
    if not (isinstance(parameters.resolution, Real) and 0 < parameters.resolution < np.inf):
        raise InputError(f"--resolution must be a number above 0, not {parameters.resolution!r}.")
    return parameters
