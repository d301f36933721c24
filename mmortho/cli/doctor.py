"""report the installed stack, and what to fix"""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    from ..hosts.diagnosis import diagnose

    facts, faults = diagnose()
    for name, value in facts.items():
        print(f"{name:<12}{value}")
    print("\n" + "\n".join(f"To fix: {fault}" for fault in faults) if faults else "\nAll is well.")
    if faults:
        sys.exit(1)
