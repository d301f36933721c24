"""report the installed stack, and what to fix"""

import argparse
import sys

from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_device(parser)


def run(args: argparse.Namespace) -> None:
    from ..hosts.diagnosis import diagnose

    def try_training() -> str:
        from ..engine.trial import train_briefly

        return train_briefly(args.device)

    facts, faults = diagnose(try_training)
    for name, value in facts.items():
        print(f"{name:<12}{value}")
    print("\n" + "\n".join(f"To fix: {fault}" for fault in faults) if faults else "\nAll is well.")
    if faults:
        sys.exit(1)
