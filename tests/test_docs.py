import re
import runpy
from pathlib import Path


def test_tutorial_runs_and_says_what_it_claims(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert names["matches"].query("type == 'acinar'")["verdict"].item() == "no counterpart"
    assert names["pairs"]["symbol_a"][0] == "INS"
    assert (tmp_path / "report/report.html").exists()


def test_reference_pages_are_current():
    script = Path(__file__).parents[1] / "scripts/make_reference_pages.py"
    for path, text in runpy.run_path(script)["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, f"Run {script.name}"
