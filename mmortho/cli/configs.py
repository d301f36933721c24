"""list the shipped configs"""

import argparse

from ..catalog import config_path, shipped_configs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="print this config's path instead")


def run(args: argparse.Namespace) -> None:
    print(config_path(args.name) if args.name else "\n".join(shipped_configs()))
