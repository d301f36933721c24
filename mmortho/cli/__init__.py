"""The ``mmortho`` command. Each subcommand is a module with ``add_arguments`` and ``run``.

The modules import torch and the mm packages only inside ``run``, so that ``--help`` is instant.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..errors import Stopped, UserError
from ..hosts.stack import explain_import_error

COMMANDS = (
    "demo",
    "train",
    "test",
    "compare",
    "check-data",
    "evaluate",
    "predict",
    "explain",
    "info",
    "export",
    "convert",
    "configs",
    "benchmark",
    "doctor",
    "run",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mmortho", description="OrthoNet, FcaNet and Wavelet-Attention models."
    )
    parser.add_argument("--version", action="version", version=f"mmortho {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __name__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args, rest = (parser := build_parser()).parse_known_args(argv)
    if "images" in args and not any(word.startswith("-") for word in rest):
        args.images += rest  # argparse takes none after an option that follows the first.
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class's name may not exist in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args.run(args)
    except Stopped as stop:
        print(stop, file=sys.stderr)
        sys.exit(stop.exit_status)
    except KeyboardInterrupt:
        print("Stopped. No unfinished file is kept.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # As from `| head`
        os._exit(141)
    except (UserError, OSError, ImportError, NotImplementedError) as error:
        reason = explain_import_error(error) if isinstance(error, ImportError) else error
        if not str(reason or "") or os.environ.get("MMORTHO_TRACEBACK"):
            raise
        sys.exit(f"mmortho: error: {reason}")
