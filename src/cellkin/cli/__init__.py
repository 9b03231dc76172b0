"""The command line: arguments in, files out."""

import atexit
import ctypes
import gc
import io
import logging
import os
import platform
import sys

from cellkin.cli.commands import app
from cellkin.errors import InputError
from cellkin.progress import log


def _keep_freed_memory() -> None:
    """Have glibc reuse the memory of temporary arrays. Getting it anew took a fifth of a run."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in {trim_threshold: 2**30, mmap_threshold: 2**25, arena_max: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)


def main() -> None:
    """Run the `cellkin` command."""
    # The imports make a million long-lived objects, which the collector would sweep over and over.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # ours do the work, and its own would spin
    _keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a label
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app(prog_name="cellkin")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {error}\nEarlier results are unchanged.", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        print(
            "Error: out of memory. Lower --sample-size, or keep fewer cells with --subset.",
            file=sys.stderr,
        )
        sys.exit(1)
    finally:
        log.removeHandler(handler)
