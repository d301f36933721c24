"""Carrying the layers that have an output for each class over to another list of classes."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..data.records import class_name


def positions(wanted: Sequence[str], known: Sequence[str]) -> list[int] | None:
    """Where each wanted class is among the known ones; None unless all are there."""
    # MMDetection has spelt "hot dog" as "hot_dog" too.
    for spell in (class_name, lambda name: class_name(name).replace("_", " ")):
        places = {spell(name): place for place, name in enumerate(known)}
        if all(spell(name) in places for name in wanted):
            return [places[spell(name)] for name in wanted]
    return None


def _picked(key: str, saved: Tensor, each: int, known: int, places: list[int]) -> Tensor | None:
    """``each`` is how many rows a class has: one for each anchor, or for each side of a box."""
    if len(saved) % each or len(saved) // each < known:
        return None
    rows = torch.arange(len(saved))
    if "fc_reg" in key:  # Class by class; the others go anchor by anchor.
        return saved[rows.view(-1, each)[places].flatten()]
    rows = rows.view(each, -1)
    others = rows.shape[1] - known
    if "convs_pred" in key:  # YOLO's box comes before its classes; a background comes after.
        order = [*range(others), *(others + place for place in places)]
    else:
        order = [*places, *range(known, known + others)]
    return saved[rows[:, order].flatten()]


def for_other_classes(
    tensors: Mapping[str, Tensor], rows: Mapping[str, int], known: int, places: list[int] | None
) -> dict[str, Tensor]:
    """Reorder the class layers' tensors, or drop them if ``places`` is None.

    ``rows`` says by how many rows each of them grows with a class; 0 if it grows in another way.
    """
    result = {key: value for key, value in tensors.items() if key not in rows}
    for key in rows.keys() & tensors.keys():
        if places is not None and rows[key]:
            picked = _picked(key, tensors[key], rows[key], known, places)
            if picked is not None:
                result[key] = picked
    return result
