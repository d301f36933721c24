"""run another project's script, such as mmdet's test.py, with the mends in place"""

import argparse
import runpy
import sys
from pathlib import Path

from ..hosts.package_lookup import get_installed_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", help="a path, or one of a host's tools, as mmdet::test.py")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)


def run(args: argparse.Namespace) -> None:
    script = args.script
    if "::" in script:
        host, _, name = script.partition("::")
        script = str(Path(get_installed_path(host), ".mim", "tools", name))
    sys.argv = [script, *args.arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    runpy.run_path(script, run_name="__main__")
