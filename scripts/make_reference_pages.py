"""Write docs/cli.md and docs/api.md from the code. A test fails when they are stale.

Usage: python scripts/make_reference_pages.py
"""

import inspect
import re
from pathlib import Path

import typer

import cellkin as ck
from cellkin.cli.commands import app

CLI = """# Command line

Progress goes to stderr, and a summary to stdout. The exit status is 2 for a fault in the input, and
1 when the system fails, as with a full disk.
"""
API = """# Python

```python
import cellkin as ck
```

Every option of the command line is a keyword of the same name, except that `--seed` is `rng`.
Faults in the input raise `ck.InputError`, which is a `ValueError`.
"""


def command_line() -> str:
    parts = [CLI]
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [
            one.metavar + "..." * (one.nargs != 1)
            for one in command.params
            if one.param_type_name == "argument"
        ]
        usage = " ".join(["cellkin", name, *arguments, "[OPTIONS]"])
        rows = [
            f"| `{', '.join(one.opts)}{' ' + one.metavar if one.metavar else ''}` | {one.help} |"
            for one in command.params
            if one.param_type_name == "option"
        ]
        rows = [re.sub(r"(?<=\w)\|(?=\w)", " or ", row) for row in rows]
        table = "\n".join(["| Option | Meaning |", "|---|---|", *rows])
        parts.append(
            f"## {name}\n\n```text\n{usage}\n```\n\n{inspect.cleandoc(command.help)}\n\n{table}\n"
        )
    return "\n".join(parts)


def signature(name: str, function: object) -> str:
    found = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in found.parameters.values()]
    text = name + str(inspect.Signature(bare))
    return "\n    ".join(line.strip() for line in re.findall(r".{1,88}(?:, |$)", text))


def markdown(docstring: str) -> str:
    """A NumPy docstring's parameters as a list."""
    text, *rest = re.split(r"\n\n(?:Parameters|Returns)\n-+\n", docstring)
    for title, body in zip(
        re.findall(r"\n(Parameters|Returns)\n-+\n", docstring), rest, strict=True
    ):
        if title == "Parameters":
            entries = re.findall(r"^(\S.*)\n((?: {4}.*\n?)+)", body, re.MULTILINE)
            text += "\n\n" + "\n".join(
                f"- `{names}`: {' '.join(about.split())}" for names, about in entries
            )
        else:
            text += f"\n\n**Returns.** {body}"
    return text


def python() -> str:
    parts = [API]
    for package in ("homology", "tl", "pp", "pl", "report"):
        module = getattr(ck, package)
        parts.append(f"## ck.{package}\n\n{inspect.getdoc(module)}\n")
        for name in module.__all__:
            function, full = getattr(module, name), f"ck.{package}.{name}"
            about = markdown(inspect.getdoc(function))
            parts.append(f"### {full}\n\n```text\n{signature(full, function)}\n```\n\n{about}\n")
    return "\n".join(parts)


def pages() -> dict[Path, str]:
    docs = Path(__file__).parents[1] / "docs"
    return {docs / "cli.md": command_line(), docs / "api.md": python()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
