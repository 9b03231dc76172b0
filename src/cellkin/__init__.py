"""Map single-cell atlases across species."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from cellkin.errors import InputError

if TYPE_CHECKING:
    from cellkin import homology, pl, pp, report, tl

__version__ = "0.2.0.dev0"
__all__ = ["InputError", "homology", "pl", "pp", "report", "tl"]


def __getattr__(name: str) -> ModuleType:
    # The subpackages import NumPy, numba and anndata, which `cellkin --help` cannot afford.
    if name in __all__:
        return import_module(f"cellkin.{name}")
    raise AttributeError(f"module 'cellkin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
