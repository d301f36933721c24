"""What a recipe for the user's own data leaves to that data: the image size and the run's length.

Its config says how, in ``from_data``. ``--image-size`` and ``--epochs`` win.
"""

import math

import numpy as np
from mmengine.config import ConfigDict

from ..data.images import image_size
from ..data.records import Split
from .run import Run

_SMALL_SHARE = 5  # The percentile that counts as the data's small objects
_SAMPLED_IMAGES = 200
_IMAGES_BETWEEN_SCORES = 100


def _image_size(split: Split, rule: ConfigDict) -> int:
    """Large enough for the small objects, but no larger than the images are."""
    samples = split.samples[:: math.ceil(len(split.samples) / _SAMPLED_IMAGES)]
    if "object_side" not in rule:
        wanted = rule.enlargement * np.median([min(image_size(s.path)) for s in samples])
    else:
        sides = [max(s.size or ()) for s in samples]
        shares = [
            math.sqrt(item.box[2] * item.box[3]) / max(sample.size or ())
            for sample in split.samples
            for item in sample.objects
        ]
        wanted = min(rule.object_side / np.percentile(shares, _SMALL_SHARE), np.median(sides))
    return int(np.clip(math.ceil(wanted / 32) * 32, *rule.sizes))


def pick_size_and_length(run: Run) -> None:
    options, split = run.options, run.train_split
    run.epochs, rule = options.epochs, run.preview().get("from_data")
    if not (rule and split):
        return
    picks = []
    if not options.image_size:
        recorded = run.resumed and run.resumed.meta.get("image_size")
        run.image_size = recorded or _image_size(split, rule)
        picks.append(f"--image-size {run.image_size}")
    if not options.epochs and run.is_overridden("train_cfg.max_epochs"):
        run.epochs = run.preview().train_cfg.max_epochs
    elif not options.epochs:
        run.epochs = int(np.clip(math.ceil(rule.images_seen / len(split.samples)), *rule.epochs))
        picks.append(f"--epochs {run.epochs}")
    if picks:
        run.notes.append(f"Picked for this data: {' '.join(picks)}")


def pick_intervals(run: Run) -> None:
    """On little data an epoch is over in seconds, and scoring each would take most of the run."""
    cfg, rule = run.cfg, run.preview().get("from_data")
    if rule and run.train_split:
        interval = math.ceil(_IMAGES_BETWEEN_SCORES / len(run.train_split.samples))
        cfg.train_cfg.val_interval = cfg.default_hooks.checkpoint.interval = interval
        if not run.is_overridden("from_data"):  # The work folder's config has the picks themselves.
            cfg.from_data = None
