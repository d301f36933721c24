"""The one reader of COCO-format annotations, for training, evaluation and checking."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import UserError
from .json_file import collector_paused, read_json
from .objects import fit_to_image, read_object
from .records import Sample, Split, class_name, id_key


def each_entry(path: Path, section: str, entries: Any, read: Callable[[dict], None]) -> None:
    """Call ``read`` on each entry, and turn what it raises into a message that says where."""
    if not isinstance(entries, list):
        raise UserError(f'{path} is not a COCO file: it has no list of "{section}".')
    for index, entry in enumerate(entries):
        try:
            if not isinstance(entry, dict):
                raise TypeError(f"it is {entry!r:.60}, not an object")
            read(entry)
        except KeyError as error:
            raise UserError(f'{path}: {section}[{index}] has no "{error.args[0]}".') from None
        except (TypeError, ValueError, OverflowError) as error:
            raise UserError(f"{path}: {section}[{index}]: {error}.") from None


def _is_set(flag: Any) -> bool:
    if flag not in (None, 0, 1, "0", "1"):
        raise ValueError(f"iscrowd must be 0 or 1, got {flag!r}")
    return flag in (1, "1")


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
        crowd = _is_set(entry.get("iscrowd"))
        # CVAT marks every painted mask as a crowd, and gives each object this attribute.
        if crowd and (self.only_crowds or "occluded" in (entry.get("attributes") or ())):
            crowd = False
            self.notes["masks marked as crowds taken as objects"] += 1
        sample.objects.append(
            read_object(entry, self.names[category], crowd, sample.size, self.notes)
        )

    def classes(self) -> tuple[str, ...]:
        """The names in the order of their ids, without Roboflow's unannotated root category."""
        parents = Counter(class_name(c.get("supercategory")) for c in self.categories.values())
        names = []
        for key in sorted(self.names, key=lambda key: (len(key), key)):
            name, parent = self.names[key], self.categories[key].get("supercategory")
            if parent == "none" and parents[name] and key not in self.used:
                self.notes["unannotated root category dropped"] += 1
                # It may share a real class's name, whose id must win.
                self.names = {key: name, **self.names}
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
        for sample in samples:
            fit_to_image(sample, self.notes)
        return Split(str(self.path), self.classes(), samples, self.notes, self.names)


@collector_paused()
def read_coco(path: str | Path) -> Split:
    """Read an annotation file, mending what labelling tools get wrong. No image is opened."""
    return _Reader(Path(path)).read()
