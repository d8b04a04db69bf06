"""The vfc-gpis command.

A subcommand is a package here with `add_arguments(parser)` and `run(options)`. The first
line of its docstring is its help. It imports what is slow inside `run`, so that --help is instant,
and fails by raising InputError or OSError with the cause and the fix.
"""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from vfc_gpis_ros.errors import InputError

COMMANDS: tuple[str, ...] = ("demo", "replay", "reconstruct", "match")
_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="vfc-gpis",
        description="Surfaces with variance, and motion fields, from bags and files.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"vfc_gpis_ros.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    # Loading numba makes many lasting objects. Searching them for garbage, again and again and
    # once more at exit, would be a large part of a short command.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        options.run(options)
    except (InputError, OSError) as error:
        path = getattr(error, "filename", None)
        cause = f'"{path}": {error.strerror}.' if isinstance(error, OSError) and path else error
        print(f"vfc-gpis: {cause}", file=sys.stderr)
        return 1
    except MemoryError:
        print("vfc-gpis: Memory ran out. Use a coarser resolution, or less data.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("vfc-gpis: Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    return 0
