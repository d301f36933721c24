"""COCO JSON, as COCO, Roboflow, CVAT, Label Studio and others arrange it."""

from collections import Counter
from pathlib import Path
from typing import Any

from ...errors import UserError
from ..image_paths import locate_images
from ..images import check_images, image_size
from ..label_files import collector_paused, each_entry, read_json
from ..objects import fit_to_image, make_object, read_box, read_mask, require_whole_runs
from ..records import Place, Sample, Split, class_name, id_key
from .coco_folders import find

__all__ = ["find", "read", "read_coco"]
_BACKGROUNDS = ("background", "_background_", "__background__")


def _is_set(entry: dict, key: str) -> bool:
    if (flag := entry.get(key)) not in (None, 0, 1, "0", "1"):
        raise ValueError(f"{key} must be 0 or 1, got {flag!r}")
    return flag in (1, "1")


def _fit_to_images(samples: list[Sample], source: Path | str, notes: Counter[str]) -> None:
    """Clipping would hide boxes that were written as corners."""
    boxes = [(item.box, s.size) for s in samples if s.size for item in s.objects]
    if all(x < w <= right + 1 and y < h <= bottom + 1 for (x, y, w, h), (right, bottom) in boxes):
        far = sum(max((x + w) / s[0], (y + h) / s[1]) > 1.1 for (x, y, w, h), s in boxes)
        if far > len(boxes) / 10:
            raise UserError(
                f"{source}: {far} of {len(boxes)} boxes end far outside their image, yet all fit "
                "as x1, y1, x2, y2. COCO's bbox is x, y, width, height."
            )
    for sample in samples:
        fit_to_image(sample, notes)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: Counter[str] = Counter()
        self.categories: dict[str, dict] = {}
        self.names: dict[str, str] = {}
        self.samples: dict[str, Sample] = {}
        self.used: set[str] = set()
        self.only_crowds = False

    def category(self, entry: dict) -> None:
        key, name = id_key(entry["id"]), class_name(entry["name"])
        if entry["name"] is None or not name:
            raise ValueError("its name is empty")
        if self.names.setdefault(key, name) != name:
            raise ValueError(f"id {key} names both {self.names[key]!r} and {name!r}")
        self.categories[key] = entry

    def image(self, entry: dict) -> None:
        width, height = (round(float(entry.get(side) or 0)) for side in ("width", "height"))
        size = (width, height) if width > 0 and height > 0 else None
        sample = Sample(str(entry.get("file_name") or ""), id=entry["id"], size=size, objects=[])
        first = self.samples.setdefault(id_key(entry["id"]), sample)
        if first.file_name != sample.file_name:
            raise ValueError(f"id {sample.id} names both {first.file_name} and {sample.file_name}")

    def annotation(self, entry: dict) -> None:
        category = id_key(entry["category_id"])
        if category not in self.names:
            raise ValueError(f'its category_id {category} is not among the "categories"')
        self.used.add(category)
        sample: Any = self.samples.get(id_key(entry["image_id"]))
        if sample is None:
            self.notes["objects of unlisted images dropped"] += 1
            return
        crowd, attributes = _is_set(entry, "iscrowd"), entry.get("attributes")
        attributes = attributes if isinstance(attributes, dict) else {}
        # CVAT marks every painted mask as a crowd, and gives each object this attribute.
        if crowd and (self.only_crowds or "occluded" in attributes):
            crowd = False
            self.notes["masks marked as crowds taken as objects"] += 1
        require_whole_runs(mask := read_mask(entry.get("segmentation"), sample.size))
        box = read_box(entry["bbox"]) if entry.get("bbox") or not mask else None
        item = make_object(
            self.names[category],
            box,
            mask,
            sample.size,
            self.notes,
            crowd=crowd or _is_set(entry, "ignore"),
            area=(area := float(entry.get("area") or 0)),
            rotation=float(attributes.get("rotation") or 0),
        )
        if box is None:
            self.notes["boxes taken from their masks"] += 1
        if item.area and not area > 0:
            self.notes["areas filled in"] += 1
        sample.objects.append(item)

    def classes(self) -> tuple[str, ...]:
        """The names in the order of their ids, without an unannotated root or background."""
        parents = Counter(class_name(c.get("supercategory")) for c in self.categories.values())
        names = []
        for key in sorted(self.names, key=lambda key: (len(key), key)):
            name, parent = self.names[key], self.categories[key].get("supercategory")
            if parent == "none" and parents[name] and key not in self.used:
                self.notes["unannotated root category dropped"] += 1
                # It may share a real class's name, whose id must win.
                self.names = {key: name, **self.names}
            elif name.lower() in _BACKGROUNDS and key not in self.used:
                self.notes["unannotated background category dropped"] += 1
            else:
                names.append(name)
        if repeats := len(names) - len(set(names)):
            self.notes["categories merged with another of the same name"] += repeats
        return tuple(dict.fromkeys(names))

    def read(self) -> Split:
        document = read_json(self.path)
        if isinstance(document, list):
            raise UserError(
                f"{self.path} is not a COCO file of annotations, but a list, as results are."
            )
        document = document if isinstance(document, dict) else {}
        entries = document.get("annotations") or []
        each_entry(self.path, "images", document.get("images"), self.image)
        each_entry(self.path, "categories", document.get("categories"), self.category)
        self.only_crowds = isinstance(entries, list) and all(
            isinstance(entry, dict) and entry.get("iscrowd") in (1, "1") for entry in entries
        )
        each_entry(self.path, "annotations", entries, self.annotation)

        samples = list(self.samples.values())
        boxes = [item.box for sample in samples for item in sample.objects]
        if any(box[2] for box in boxes) and all(max(box) <= 1 for box in boxes):
            raise UserError(f"{self.path}: every box is within 0 to 1. COCO boxes are in pixels.")
        if entries and not boxes:
            raise UserError(f'{self.path}: no annotation\'s image_id is among the "images".')
        _fit_to_images(samples, self.path, self.notes)
        return Split(str(self.path), self.classes(), samples, self.notes, self.names)


@collector_paused()
def read_coco(path: str | Path) -> Split:
    """Read an annotation file, mending what labelling tools get wrong. No image is opened."""
    return _Reader(Path(path)).read()


def read(place: Place) -> Split:
    split = read_coco(str(place.annotations))
    if not split.samples or not split.classes:
        raise UserError(f"{place} lists no images, or no categories.")
    locate_images(split, place.images)
    unsized = [sample for sample in split.samples if sample.size is None]
    check_images([(sample.path, None) for sample in unsized])
    for sample in unsized:
        sample.size = image_size(sample.path)
        split.notes["image sizes filled in"] += 1
    _fit_to_images(unsized, split.source, split.notes)
    return split
