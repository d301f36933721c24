"""rewrite a stock detector's, the authors' or MMDetection 2.x weights as one of our checkpoints"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UserError
from ..files import Output, claim
from . import arguments

if TYPE_CHECKING:
    from ..deploy.trained import Trained


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("out", metavar="OUT", help="a name ending in .pth or .safetensors")
    arguments.add_attention(parser)
    arguments.add_load_from(parser)


def claim_model(args: argparse.Namespace) -> Output:
    return claim(args.out, "model", filter(None, (args.checkpoint, args.config)))


def save(trained: "Trained", output: Output) -> None:
    from ..settings.embedded import stands_alone

    trained.save(output)
    alone = stands_alone(trained.cfg)
    print(
        f"Wrote {output.path}"
        + (", with the config." if alone else ". Name its CONFIG to open it.")
    )


def run(args: argparse.Namespace) -> None:
    if Path(args.out).suffix not in (".pth", ".safetensors"):
        raise UserError(f"OUT must end in .pth or .safetensors, got {args.out}.")
    if args.load_from and args.config:
        raise UserError("Give the weights once: as CONFIG CHECKPOINT OUT, or with --load-from.")

    from ..deploy.trained import Trained
    from ..settings import configure

    if args.load_from:  # The one argument before OUT is then the config.
        args.config = args.checkpoint
        args.checkpoint = configure(
            arguments.options(args, checkpoint=None, out=None)
        ).cfg.load_from
    output = claim_model(args)
    given = (args.checkpoint, args.config, args.image_size, arguments.overrides(args))
    trained = Trained.load(*given, attention=args.attention, warm_start=True)
    print(trained.note)
    save(trained, output)
