"""The peers' own environments, and running any program while measuring it."""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ENVIRONMENTS = Path(os.environ.get("CELLKIN_PEERS", HERE / ".peers"))
REQUIREMENTS = {
    "samap": ("3.12", ["sc-samap==3.0.1"]),
    "harmony": ("3.14", ["scanpy", "harmonypy"]),
    "triku": ("3.11", ["triku==2.2.0", "numpy<2", "scipy<1.13", "scanpy<1.11"]),
}
CELLKIN = [sys.executable, "-m", "cellkin"]


def python_of(peer: str) -> Path:
    """The peer's interpreter. Its environment is made with uv on first use."""
    peer = "harmony" if peer == "seurat" else peer  # Seurat itself must be installed in R
    python = ENVIRONMENTS / peer / "bin" / "python"
    if not python.exists():
        version, packages = REQUIREMENTS[peer]
        uv = [sys.executable, "-m", "uv"]
        subprocess.run([*uv, "venv", "-p", version, ENVIRONMENTS / peer], check=True)
        install = [*uv, "pip", "install", "--compile-bytecode", "-p", python, *packages]
        subprocess.run(install, check=True)
    return python


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    output: str
    status: int

    @property
    def stages(self) -> dict[str, float]:
        found = re.findall(r"^(.+): done in ([\d.]+) s$", self.output, re.MULTILINE)
        return {name: float(seconds) for name, seconds in found}


def measure(command: list, check: bool = True) -> Run:
    """Run a whole process, and return its wall time, peak memory and output."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if check and process.returncode:
        sys.exit(f"{command} failed:\n{output[-3000:]}")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Run(seconds, peak_gb, output, process.returncode)
