"""train with several attentions and seeds, and say which differences are more than noise"""

import argparse
from functools import partial
from pathlib import Path

from ..errors import UserError
from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_training_options(parser)
    parser.add_argument(
        "--attention",
        nargs="+",
        action="extend",
        required=True,
        metavar="NAME",
        help=f"the variants, of which the first is the baseline: {arguments.ATTENTIONS}",
    )
    parser.add_argument(
        "--seeds", type=arguments.positive, default=3, metavar="N", help="how many (default: 3)"
    )
    parser.add_argument("--seed", type=arguments.seed, default=0, help="the first (default: 0)")
    parser.add_argument(
        "--jobs",
        type=arguments.positive,
        metavar="N",
        help="runs at a time (default: one on each GPU, or one on the CPU)",
    )
    parser.add_argument(
        "--resume", action="store_true", help="implied: a comparison always resumes"
    )


def run(args: argparse.Namespace) -> None:
    from ..comparison.comparing import OUTPUTS, compare

    if args.launcher != "none":
        raise UserError("compare starts its own processes, one on each GPU. Leave out --launcher.")
    folder = Path(args.work_dir or Path("work_dirs", f"compare_{Path(args.config).stem}"))
    options = arguments.options(args, job="train", attention=None, resume=False)
    seeds = range(args.seed, args.seed + args.seeds)
    report = compare(options, args.attention, seeds, folder, args.jobs, partial(print, flush=True))
    print(f"\n{report.as_markdown()}\nWrote {', '.join(OUTPUTS)} to {folder}")
    if failed := len(report.failures):
        total = len(seeds) * len(args.attention)
        raise UserError(
            f"{failed} of {total} runs failed; a run's error.txt has the traceback. The same "
            "command tries them again."
        )
