"""Pascal VOC: an XML file for each image, from labelImg, CVAT, Roboflow or the VOC devkit."""

import os
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from ...errors import UserError
from ..folders import ROLES
from ..images import Size
from ..label_files import read_bytes, read_lines
from ..listing import Listing, stem
from ..objects import make_object
from ..records import Found, Object, Place, Split, class_name, name_on_disk
from .per_image import Subsets, found, labelled_subsets, read_subset, size_of

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def _listed(listing: Listing, path: Path, role: str) -> list[str]:
    labels, home, images = listing.labels(".xml"), os.path.join(path.parents[2], ""), []
    for number, line in read_lines(path):
        *folders, name = class_name(name_on_disk(line)).replace("\\", "/").split("/")
        known = listing.images_by_stem.get(name) or listing.images_by_stem.get(stem(name), [])
        own = [image for image in known if image in labels and image.startswith(home)]
        if len(own) > 1:
            own = [p for p in own if [*Path(p).parts[-1 - len(folders) : -1]] == folders]
        if len(own) > 1:
            raise UserError(f"{path}, line {number}: {line} could be {own[0]} or {own[1]}.")
        if not own and role != "test":  # The devkit lists test images that it does not label.
            raise UserError(f"{path}, line {number}: there is no image and XML file for {line}.")
        images += own
    return images


def _subsets(listing: Listing) -> Subsets:
    lists: dict[str, set[str]] = {}
    for path in map(Path, listing.ending_in(".txt")):
        role = {**ROLES, "trainval": "trainval"}.get(path.stem.lower())
        if role and path.parent.parts[-2:] == ("ImageSets", "Main"):
            lists.setdefault(role, set()).update(_listed(listing, path, role))
    if not (lists.get("train") or lists.get("trainval")):
        return labelled_subsets(listing, ".xml")
    both = lists.pop("trainval", set())
    lists["train"] = lists.get("train") or both - lists.get("val", set())
    return {role: sorted(images) for role, images in lists.items()}


def find(listing: Listing) -> Found | None:
    return found("Pascal VOC", listing, _subsets(listing)) if listing.labels(".xml") else None


def _object(entry: Element, size: Size, notes: Counter[str]) -> Object:
    if not (name := class_name(entry.findtext("name") or "")):
        raise ValueError("it has no <name>")
    box, corners = entry.find("bndbox"), []
    for corner in _CORNERS:
        text = None if box is None else box.findtext(corner)
        try:
            corners.append(float(text or ""))
        except ValueError:
            raise ValueError(f"its <bndbox> needs a number in <{corner}>, got {text!r}") from None
    x1, y1, x2, y2 = corners
    attributes = {a.findtext("name"): a.findtext("value") for a in entry.iter("attribute")}
    return make_object(
        name,
        (x1, y1, x2 - x1, y2 - y1),
        None,
        size,
        notes,
        crowd=(entry.findtext("difficult") or "").strip().lower() in ("1", "true"),
        rotation=float(attributes.get("rotation") or 0),
    )


def _line_of(tag: str, index: int, contents: bytes) -> int:
    """ElementTree keeps no line numbers, so a faulty file is parsed once more."""
    parser, lines = expat.ParserCreate(), []
    parser.StartElementHandler = lambda name, _: lines.append((name, parser.CurrentLineNumber))
    parser.Parse(contents, True)
    return [line for name, line in lines if name == tag][index]


def _read_file(path: str, image: str, notes: Counter[str]) -> tuple[Size, list[Object]]:
    contents = read_bytes(path)
    try:
        page = fromstring(contents)
    except (ValueError, LookupError) as error:
        raise UserError(f"{path}, line 1: {error}. Save it as UTF-8.") from None
    except ParseError as error:
        raise UserError(f"{path} is truncated or not valid XML: {error}.") from None
    if page.tag != "annotation":
        raise UserError(f"{path}, line 1: Pascal VOC starts with <annotation>, not <{page.tag}>.")
    place, objects = ("size", 0), []
    try:
        size = size_of(image, page.findtext("size/width"), page.findtext("size/height"))
        for index, entry in enumerate(page.iter("object")):
            place = "object", index
            objects.append(_object(entry, size, notes))
    except UserError:
        raise
    except (ValueError, OverflowError) as error:
        raise UserError(
            f"{path}, line {_line_of(*place, contents)}: <{place[0]}>: {error}."
        ) from None
    return size, objects


def read(place: Place) -> Split:
    return read_subset(place, _subsets(Listing.of(place.images)), ".xml", _read_file)
