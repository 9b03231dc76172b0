"""How much memory a run will take, and whether this machine has it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from cellkin.core.parameters import Parameters
from cellkin.errors import InputError
from cellkin.io.atlas.counts import MAX_CACHED, Counts
from cellkin.progress import log

# Bytes. docs/benchmarks.md sets the estimates beside measured peaks.
FIXED = 0.5e9
PER_SAMPLED_VALUE, PER_HELD_VALUE = 40, 10
PER_CELL, PER_EDGE, PER_COORDINATE = 700, 70, 10
OWN_GROUPS, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_memory(
    atlases: Sequence[Counts], n_pairs: int, parameters: Parameters, streamed: bool
) -> None:
    """Say what the run needs, and stop if it cannot fit."""
    edges = parameters.sam_neighbors + parameters.k * 2 * n_pairs / len(atlases)
    per_cell = PER_CELL + PER_EDGE * edges + PER_COORDINATE * parameters.loadings * len(atlases)
    needed = FIXED
    for atlas in atlases:
        n_cells, density = atlas.shape[0], atlas.choice.values_per_cell
        held = min(n_cells * density, MAX_CACHED) + (0 if streamed else n_cells * density)
        sampled = min(n_cells, parameters.sample_size) * density
        needed += n_cells * per_cell + PER_SAMPLED_VALUE * sampled + PER_HELD_VALUE * held
    available = min(_limits())
    log.info("Memory: about %.1f GB needed, %.1f GB available", needed / 1e9, available / 1e9)
    if needed > available:
        fixes = [
            *([] if streamed else ["pass out=PATH, which streams expression to disk"]),
            *(["align to one species with --reference"] if n_pairs >= len(atlases) else []),
            "lower --sample-size or --k",
            "keep fewer cells with --subset",
        ]
        raise InputError(
            f"This run needs about {needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is "
            f"available. Use a larger machine, or {', or '.join(fixes)}."
        )


def _limits() -> Iterator[float]:
    """What the machine, `ulimit -v`, and a container or batch job each leave to this process."""
    process = psutil.Process()
    yield psutil.virtual_memory().available + min(process.memory_info().rss, FIXED)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        yield limit
    with suppress(OSError):
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers == "memory" else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):
                    yield int(Path(f"{CONTROL_GROUPS}/{controllers}{folder}/{name}").read_text())
