"""How much memory a run will take, and whether this machine has it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from cellkin.core.compute.threads import thread_count
from cellkin.core.parameters import Parameters
from cellkin.errors import InputError
from cellkin.io.atlas.counts import MAX_CACHED, Counts
from cellkin.progress import log

# Bytes. docs/benchmarks.md sets the estimates beside measured peaks.
FIXED = 0.5e9
PER_SAMPLED_VALUE, PER_HELD_VALUE = 40, 10
PER_TURNED_VALUE = 16  # a CSC file is loaded whole, and then turned
PER_CELL, PER_EDGE = 1500, 70
PER_LINKED_GENE = 1000  # for each pair of species: the gene's hits, their edges and correlations
RESERVED_PER_THREAD = 0.15e9  # of address space, for its stack, its heap and BLAS, mostly untouched
OWN_GROUPS, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_memory(
    atlases: Sequence[Counts],
    n_pairs: int,
    parameters: Parameters,
    streamed: bool,
    max_gigabytes: float | None = None,
) -> None:
    """Say what the run needs, and stop if it cannot fit."""
    if max_gigabytes is not None and not max_gigabytes > 0:
        raise InputError(f"--max-memory must be a number above 0, not {max_gigabytes!r}.")
    partners = 2 * n_pairs / len(atlases)
    per_cell = PER_CELL + PER_EDGE * (parameters.sam_neighbors + parameters.k * partners)
    needed = FIXED
    for atlas in atlases:
        (n_cells, n_genes), density = atlas.shape, atlas.choice.values_per_cell
        held = min(n_cells * density, MAX_CACHED) + (0 if streamed else n_cells * density)
        sampled = min(n_cells, parameters.sample_size) * density
        needed += n_cells * per_cell + PER_SAMPLED_VALUE * sampled + PER_HELD_VALUE * held
        needed += n_genes * partners * PER_LINKED_GENE
        if getattr(atlas.choice.slot.matrix, "format", "") == "csc":
            needed += PER_TURNED_VALUE * len(atlas.keep) * density
    available = min(_limits()) if max_gigabytes is None else max_gigabytes * 1e9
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
            f"available. Use a larger machine, or {', or '.join(fixes)}. To try anyway, give "
            "--max-memory with more gigabytes than that."
        )


def _limits() -> Iterator[float]:
    """What the machine, `ulimit -v`, and a container or batch job each leave to this process."""
    process = psutil.Process()
    yield psutil.virtual_memory().available + min(process.memory_info().rss, FIXED)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        # That limit is on address space, of which libraries reserve far more than they use.
        taken = process.memory_info()
        yield limit - (taken.vms - taken.rss) - RESERVED_PER_THREAD * thread_count()
    with suppress(OSError):
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers == "memory" else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):
                    yield int(Path(f"{CONTROL_GROUPS}/{controllers}{folder}/{name}").read_text())
