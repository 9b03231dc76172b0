"""Progress and notices. They go to the `cellkin` logger, which the command line prints."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("cellkin")
QUIET_SECONDS, SECONDS_PER_LINE = 2, 10


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Announce a stage, and then how long it took."""
    log.info("%s ...", name)
    start = time.perf_counter()
    yield
    log.info("%s: done in %.2f s", name, time.perf_counter() - start)


def tracked[Item](items: Iterable[Item], name: str, total: int) -> Iterator[Item]:
    """Once the work proves slow, show the time left: as a bar, or as lines where nobody watches."""
    start, bar = time.monotonic(), None
    due = start + QUIET_SECONDS
    watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    try:
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            if bar is not None:
                bar.update()
            elif done < total and watched and now >= due:
                from tqdm.auto import tqdm

                bar = tqdm(
                    desc=name,
                    total=total,
                    initial=done,
                    leave=False,
                    bar_format="{l_bar}{bar}| {remaining} left",
                )
            elif done < total and now >= due:
                due, left = now + SECONDS_PER_LINE, (now - start) * (total - done) / done
                log.info("%s: %.0f%% done, about %.0f s left", name, 100 * done / total, left)
    finally:
        if bar is not None:
            bar.close()
