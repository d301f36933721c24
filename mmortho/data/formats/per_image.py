"""What the formats with a label file for each image have in common."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ...errors import UserError
from ..images import Size, check_images, image_size
from ..label_files import collector_paused
from ..listing import Listing, stem
from ..objects import fit_to_image
from ..records import Found, Id, Object, Place, Sample, Split
from ..sharing import shared

Subsets = Mapping[str | None, Sequence[str]]  # The images of each role
# From a label file and its image's path, to the size of the labels' frame and the objects
Reader = Callable[[str, str, Counter[str]], tuple[Size, list[Object]]]


def subsets_by_folder(listing: Listing, images: Iterable[str]) -> Subsets:
    subsets = defaultdict(list)
    for image in images:
        subsets[listing.role(image)].append(image)
    return subsets


def labelled_subsets(listing: Listing, suffix: str) -> Subsets:
    """By the folders of each image, or else of its label file."""
    subsets = defaultdict(list)
    for image, label in listing.labels(suffix).items():
        subsets[listing.role(image) or listing.role(label)].append(image)
    return subsets


def found(name: str, listing: Listing, subsets: Subsets) -> Found | None:
    places = [(role, Place(str(listing.root), subset=role)) for role in subsets if subsets[role]]
    return Found(name, places) if places else None


def size_of(image: str, width: object, height: object) -> Size:
    """What the label file says, unless it says nothing."""
    size = round(float(str(width or 0))), round(float(str(height or 0)))
    return size if min(size) > 0 else image_size(image)


def _ids(listing: Listing, images: Sequence[str]) -> Sequence[Id]:
    """The files' stems, as Ultralytics and ``predict`` write them; failing that, their paths."""
    stems = [int(name) if name.isdecimal() else name for name in map(stem, images)]
    return stems if len(set(stems)) == len(stems) else list(map(listing.name, images))


def _count_unpaired(listing: Listing, suffix: str, images: Sequence[str], split: Split) -> None:
    labels = listing.labels(suffix)
    used = [labels[image] for image in images if image in labels]
    for note, files, own, paired in (
        ("images with no label file skipped", listing.images, images, {*labels, *images}),
        ("label files with no image skipped", listing.ending_in(suffix), used, {*labels.values()}),
    ):
        folders = set(map(os.path.dirname, own))
        spare = [path for path in files if path not in paired and os.path.dirname(path) in folders]
        split.notes[note] = sum(stem(path).lower() != "classes" for path in spare)


def read_subset(
    place: Place, subsets: Subsets, suffix: str, reader: Reader, classes: Sequence[str] = ()
) -> Split:
    """``classes`` count from 0. Without them, the names that occur are sorted, and count from 1."""
    key = place.images, place.subset, suffix
    return shared(key, lambda: _read_subset(place, subsets, suffix, reader, classes))


@collector_paused()
def _read_subset(
    place: Place, subsets: Subsets, suffix: str, reader: Reader, classes: Sequence[str]
) -> Split:
    listing = Listing.of(place.images)
    if not (images := subsets.get(place.subset)):
        raise UserError(f"There are no labelled images at {place}.")
    labels, split = (
        listing.labels(suffix),
        Split(str(place), (), [], role=place.subset, has_ids=False),
    )
    for image, number in zip(images, _ids(listing, images), strict=True):
        try:
            if image in labels:
                size, objects = reader(labels[image], image, split.notes)
            else:
                size, objects = image_size(image), []
        except UserError:
            check_images([(path, None) for path in images])  # If images are why, list them all.
            raise
        split.samples.append(sample := Sample(listing.name(image), image, number, size, objects))
        fit_to_image(sample, split.notes)
    names = classes or sorted({item.name for sample in split.samples for item in sample.objects})
    split.classes = tuple(dict.fromkeys(names))
    if (
        not classes and place.subset != "train" and subsets.get("train")
    ):  # One numbering serves all.
        training = read_subset(replace(place, subset="train"), subsets, suffix, reader)
        names = list(dict.fromkeys([*training.classes, *names]))
    split.category_names = {str(n): name for n, name in enumerate(names, start=int(not classes))}
    _count_unpaired(listing, suffix, images, split)
    split.notes = +split.notes
    return split
