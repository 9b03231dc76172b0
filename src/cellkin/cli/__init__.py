"""The command line: arguments in, files out."""

import atexit
import gc
import io
import logging
import sys

from cellkin.cli.commands import app
from cellkin.errors import InputError
from cellkin.progress import log


def main() -> None:
    """Run the `cellkin` command."""
    # The imports make a million long-lived objects, which the collector would sweep over and over.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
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
