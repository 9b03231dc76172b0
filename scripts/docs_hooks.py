"""Fills the command line reference with the commands' own help when MkDocs builds it."""

import re
import subprocess
import sys


def on_page_markdown(markdown: str, **_: object) -> str:
    def help_of(found: re.Match[str]) -> str:
        command = [sys.executable, "-m", "cellkin", found[1], "--help"]
        return f"```text\n{subprocess.check_output(command, text=True)}```"

    return re.sub(r"^Run `cellkin (\w+) --help` for its options\.$", help_of, markdown, flags=re.M)
