"""summarise a data set and decode every image"""

import argparse
import json
import sys
from pathlib import Path

from ..errors import UserError
from ..files import claim


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DIR", help="the data set's folder, in any known layout")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument(
        "--sheet", metavar="FILE", help="save sample images with their labels drawn"
    )


def run(args: argparse.Namespace) -> None:
    from ..data.images import check_images, measure_pixel_range, require_scale
    from ..data.layouts import find_layout, require_shared_classes
    from ..data.sharing import shared_reads
    from ..data.summary import describe, summarise

    if args.sheet and Path(args.sheet).suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise UserError(f"--sheet must end in .jpg or .png, got {args.sheet}.")
    sheet = claim(args.sheet, "sheet") if args.sheet else None
    with shared_reads():
        layout = find_layout(args.data).without_leaks()
        sources = {"train": layout.train, "val": layout.val}
        sources["test"] = layout.test if layout.test != layout.val else None
        splits = {name: source.read() for name, source in sources.items() if source}
    if "train" in splits:
        require_shared_classes(splits["train"], splits["val"])
    first = next(iter(splits.values()))
    pixel_range = measure_pixel_range(sample.path for sample in first.samples)
    summary = summarise(layout.name, splits, pixel_range)
    if not args.json:
        print(describe(summary), flush=True)
    images = [(sample.path, sample.size) for split in splits.values() for sample in split.samples]
    check_images(images, decode=True)
    for split in splits.values():
        require_scale((sample.path for sample in split.samples), pixel_range)
    print(json.dumps(summary) if args.json else f"All {len(images)} images decode.")
    if sheet:
        from ..data.pictures import contact_sheet, save_picture

        save_picture(contact_sheet(first, summary["classes"], pixel_range), sheet)
        print(f"Wrote {args.sheet}.", file=sys.stderr)
