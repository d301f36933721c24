"""Drawing labels on images."""

import colorsys
import random
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pycocotools import mask as rle

from ..files import Output, claim_all
from .images import PixelRange, read_image
from .objects import as_rle
from .orientation import Turn
from .records import Mask, Sample, Split

_TILE, _COLUMNS, _ROWS = 400, 4, 3


class Mark(NamedTuple):
    """A caption in its class's colour, with or without a box (x, y, width, height) and a mask."""

    label: int
    text: str
    box: Sequence[float] | None = None
    mask: Mask | None = None


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    package = find_spec("matplotlib")  # Importing it would take longer than a prediction does.
    assert package and package.origin
    return ImageFont.truetype(
        f"{Path(package.origin).parent}/mpl-data/fonts/ttf/DejaVuSans.ttf", size
    )


def _colour(label: int) -> tuple[int, ...]:
    # Steps of the golden ratio keep neighbouring classes far apart in hue.
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(label * 0.618 + 0.12, 0.7, 1))


def draw(bgr: np.ndarray, marks: Sequence[Mark], longer_side: int | None = None) -> Image.Image:
    """Draw the marks, first on top. A tiny image is enlarged so that its captions can be read."""
    size = bgr.shape[1], bgr.shape[0]
    image = Image.frombytes("RGB", size, bgr.tobytes(), "raw", "BGR")
    for mark in marks:
        if mark.mask:
            cover = Image.fromarray(rle.decode(as_rle(mark.mask, size)) * np.uint8(110))
            image.paste(_colour(mark.label), mask=cover)
    zoom = (longer_side or max(*size, _TILE)) / max(size)
    image = image.resize((max(round(size[0] * zoom), 1), max(round(size[1] * zoom), 1)))
    pen, font = ImageDraw.Draw(image), _font(max(max(image.size) // 55, 11))
    placed = [(m, [value * zoom for value in m.box or (0, 0, 0, 0)]) for m in reversed(marks)]
    thickness = max(max(image.size) // 400, 2)
    for mark, (x, y, width, height) in placed:
        if mark.box:
            pen.rectangle((x, y, x + width, y + height), None, _colour(mark.label), thickness)
    for mark, (x, y, _, height) in placed:
        _, _, right, bottom = font.getbbox(text := " ".join(mark.text.split()))
        x = max(min(x, image.width - right - 4), 0)
        # With no room above, a caption goes inside its box, or below one that it would hide.
        y = y - bottom - 2 if y >= bottom + 2 else y + height * (height < 3 * bottom)
        pen.rectangle((x, y, x + right + 4, y + bottom + 2), _colour(mark.label))
        pen.text((x + 2, y), text, "black", font)
    return image


def claim_pictures(images: Mapping[str, str | Path], folder: Path) -> dict[str, Output]:
    """A JPEG in ``folder`` for each named image. No two share one, whatever their suffixes."""
    pictures = {}
    taken: set[str] = set()
    for name in sorted(images, key=lambda name: not name.endswith(".jpg")):
        picture = name if name.endswith(".jpg") else f"{name}.jpg"
        while picture.casefold() in taken:
            picture += ".jpg"
        taken.add(picture.casefold())
        pictures[name] = folder / picture
    outputs = claim_all(pictures.values(), "picture", images.values())
    return dict(zip(pictures, outputs, strict=True))


def save_picture(image: Image.Image, output: Output) -> None:
    with output.scratch() as scratch:
        image.save(scratch, "PNG" if output.path.suffix.lower() == ".png" else "JPEG", quality=92)


def _labelled(
    sample: Sample, classes: Sequence[str], pixel_range: PixelRange | None
) -> Image.Image:
    pixels = read_image(sample.path, pixel_range)
    turn = Turn.needed(sample.path, sample.size, pixels.shape[1::-1])
    marks = [Mark(classes.index(sample.label), sample.label)] if sample.label else []
    for item in sample.objects:
        box, mask = item.box, item.mask
        if turn:
            box, mask = turn.box(box), mask and turn.mask(mask)
        marks.append(Mark(classes.index(item.name), item.name, box, mask))
    return draw(pixels, marks, _TILE - 4)


def contact_sheet(
    split: Split, classes: Sequence[str], pixel_range: PixelRange | None
) -> Image.Image:
    """A seeded sample of the split's images, with their labels as training will see them."""
    chosen = random.Random(0).sample(split.samples, min(len(split.samples), _COLUMNS * _ROWS))
    tiles = [_labelled(sample, classes, pixel_range) for sample in chosen]
    rows, row_height = -(-len(tiles) // _COLUMNS), max(tile.height for tile in tiles) + 24
    sheet = Image.new("RGB", (_TILE * min(len(tiles), _COLUMNS), row_height * rows), "white")
    for index, (sample, tile) in enumerate(zip(chosen, tiles, strict=True)):
        x, y = index % _COLUMNS * _TILE + 2, index // _COLUMNS * row_height + 2
        ImageDraw.Draw(sheet).text((x, y + 2), sample.file_name[-48:], "black", _font(12))
        sheet.paste(tile, (x, y + 20))
    return sheet
