"""Imports point down only."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import MAPS

import cellkin

PACKAGE = Path(cellkin.__file__).parent
LAYERS = [
    "errors keys progress account",
    "core",
    "options io",
    "homology",
    "pipeline",
    "tl pp",
    "pl",
    "report",
    "cli",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
MODULES = [
    path for path in PACKAGE.rglob("*.py") if not (path.parent == PACKAGE and path.stem[0] == "_")
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_module_imports_nothing_above_it(path):
    layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    for package, *rest in imports(path):
        if package == "cellkin" and rest[0] != "__version__":
            assert HEIGHT[rest[0]] <= HEIGHT[layer]
        assert layer != "core" or package not in ("anndata", "pandas")


def test_the_command_line_starts_without_the_numerical_libraries():
    check = "import sys, cellkin.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_run_that_draws_nothing_leaves_matplotlib_unloaded(small_files, tmp_path):
    check = """
import atexit, sys, cellkin.cli
atexit.register(lambda: print("matplotlib" in sys.modules, "igraph" in sys.modules))
cellkin.cli.main()
"""
    options = ["--homology", MAPS, "--graph-only", "-o", tmp_path]
    command = [sys.executable, "-c", check, "map", *small_files, *options]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "False True"
