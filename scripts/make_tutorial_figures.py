"""Run the tutorial, which prints its tables and draws its figures into docs/tutorial.

Usage: python scripts/make_tutorial_figures.py
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"

page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    for figure in Path().glob("*.png"):
        shutil.copy(figure, DOCS / "tutorial")
