"""A split of a data set, in any format."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..errors import UserError
from .fingerprint import shares_images
from .folders import split_role
from .formats import FORMATS
from .records import Place, Split
from .separation import hold_out
from .sharing import shared


@dataclass(frozen=True)
class Source(Place):
    """``holdout`` takes only the ``"train"`` or the ``"val"`` part; see :func:`hold_out`."""

    label_format: str = "coco"
    holdout: str | None = None
    leave_out: tuple[str, ...] = ()  # By file_name
    split_copies: bool = False  # Hold out file by file, as format 1's models were trained.

    def exists(self) -> bool:
        return os.path.exists(self.annotations or self.images)

    def was_trained_on(self, known: Mapping[str, Any] | None) -> bool:
        """Whether a model with this record of its data learnt from the rest of this split."""
        if not (known and known.get("held_out")):
            return False
        if "train" not in known:  # Format 1 has no fingerprint, so only a folder's name can tell.
            return split_role(os.path.basename(self.images)) not in ("val", "test")
        paths = (sample.path for sample in replace(self, holdout=None).read().samples)
        return shares_images(known["train"], paths)

    def read(self) -> Split:
        if not self.exists():
            raise UserError(f"There is no data at {self}.")
        if self.label_format not in FORMATS:
            raise UserError(f"label_format must be in {tuple(FORMATS)}, got {self.label_format!r}.")
        whole = replace(self, holdout=None, leave_out=(), split_copies=False)
        split = shared(whole, lambda: FORMATS[self.label_format].read(whole))
        if self.holdout:
            samples = hold_out(split.samples, self.holdout, self.split_copies)
            split = replace(split, samples=samples, held_out=True)
        if left_out := set(self.leave_out):
            kept = [sample for sample in split.samples if sample.file_name not in left_out]
            note = "images left out, as they are scored too"
            notes = split.notes + Counter({note: len(split.samples) - len(kept)})
            split = replace(split, samples=kept, notes=notes)
        return split
