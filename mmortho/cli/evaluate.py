"""score a COCO results file, without a model"""

import argparse
import json
import sys

from .arguments import add_split, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("annotations", help="the ground truth: a COCO file, or a data set's folder")
    parser.add_argument("results", help="detections in COCO's results format; masks are scored too")
    add_split(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    parser.add_argument(
        "--max-dets",
        type=positive,
        default=100,
        metavar="N",
        help="detections that count for each class in each image (default: 100, as in COCO)",
    )


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from ..evaluation.ground_truth import read_truth_and_results
    from ..evaluation.report import format_scores
    from ..evaluation.scores import score

    truth, detections = read_truth_and_results(args.annotations, args.results, args.split)
    notes = [f"{note}: {count}" for note, count in truth.notes.items()]
    most = max((np.bincount(found.labels).max(initial=0) for found in detections), default=0)
    if most > args.max_dets:
        notes.append(
            f"an image has {most} detections of one class; --max-dets {most} counts them all"
        )
    if missed := len(truth.samples) - len(detections):
        notes.append(f"{missed} of {len(truth.samples)} images have no detections, and count too")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)

    report: dict[str, object] = {}
    for kind in ("bbox", "segm") if any(found.masks for found in detections) else ("bbox",):
        scores, table = score(truth.samples, detections, truth.classes, kind, args.max_dets)
        prefix = "" if kind == "bbox" else "segm_"
        report |= scores
        report[f"{prefix}per_class"] = {name: row["AP"] for name, row in table.items()}
        report[f"{prefix}class_table"] = table
        if not args.json:
            print(format_scores(scores, table), end="\n\n")
    if args.json:
        print(json.dumps(report))
