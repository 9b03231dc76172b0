"""Progress and notices. They go to the `cellkin` logger, which the command line prints."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("cellkin")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Announce a stage, and then how long it took."""
    log.info("%s ...", name)
    start = time.perf_counter()
    yield
    log.info("%s: done in %.2f s", name, time.perf_counter() - start)
