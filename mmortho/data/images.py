"""Reading and checking image files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError
from tqdm import tqdm

from ..errors import UserError, some_of
from .pixel_range import PixelRange, as_bytes, lies_outside, range_of

MAX_PIXELS = 80_000_000

Size = tuple[int, int]  # (width, height)
QUARTER_TURNS = (5, 6, 7, 8)  # The EXIF orientations that swap the sides
_MAY_BE_DEEP = (".png", ".tif", ".tiff", ".pgm")
_OPENED, _DECODED, _COMPARED = 512, 64, 16


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    too_large = UserError(f"{path}: larger than the limit of {MAX_PIXELS:,} pixels")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except UserError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise UserError(f"{path}: not found") from None
    except UnidentifiedImageError:
        raise UserError(f"{path}: not an image that Pillow reads") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path}: damaged or unreadable ({error})") from None


def _orientation(image: Image.Image) -> int:
    # For a PNG, getexif() decodes the whole image unless the header held the data.
    has_exif = image.format != "PNG" or "exif" in image.info
    return image.getexif().get(ExifTags.Base.Orientation, 1) if has_exif else 1


def _sizes(image: Image.Image) -> tuple[Size, Size]:
    """As it is stored, and upright."""
    stored = image.size
    if isinstance(image, TiffImagePlugin.TiffImageFile):  # Pillow may have turned its size already.
        stored = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    return stored, stored[::-1] if _orientation(image) in QUARTER_TURNS else stored


def image_size(path: str | Path) -> Size:
    with _opened(path) as image:
        return _sizes(image)[1]


def image_orientation(path: str | Path) -> int:
    """EXIF's number; 1 is upright."""
    with _opened(path) as image:
        return _orientation(image)


def _is_deep(image: Image.Image) -> bool:
    deep_colour = image.format in ("PNG", "TIFF") and ";16" in str(getattr(image, "tile", ""))
    return image.mode.startswith(("I", "F")) or deep_colour


def _deep_values(image: Image.Image, path: str | Path) -> np.ndarray:
    """Upright, as (H, W) or as BGR."""
    if image.mode.startswith(("I", "F")):
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image)
    import cv2  # Pillow keeps only the high byte of 16-bit colour.

    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise ValueError("OpenCV cannot decode it")
    return values


def _spread_of_deep(paths: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
    candidates = sorted(path for path in paths if path.lower().endswith(_MAY_BE_DEEP))
    for index in np.random.default_rng(0).permutation(len(candidates))[:_OPENED]:
        # Checking the images will report a faulty one.
        with suppress(UserError), _opened(path := candidates[index]) as image:
            if _is_deep(image):
                yield path, _deep_values(image, path)


def measure_pixel_range(paths: Iterable[str]) -> tuple[float, float] | None:
    """One range for a data set's deep images, from a spread of them; None if none is found."""
    return range_of(values for _, values in islice(_spread_of_deep(paths), _DECODED))


def _other_scale(name: str | Path, values: np.ndarray, pixel_range: PixelRange) -> str | None:
    if not lies_outside(values, pixel_range):
        return None
    return (
        f"{name}: its values run from {values.min():g} to {values.max():g}, "
        f"but the model's from {pixel_range[0]:g} to {pixel_range[1]:g}."
    )


def require_scale(paths: Iterable[str], pixel_range: PixelRange | None) -> None:
    """Refuses a split that is mostly of another scale. A few overexposed images may stay."""
    if not pixel_range:
        return
    spread = islice(_spread_of_deep(paths), _COMPARED)
    verdicts = [_other_scale(path, values, pixel_range) for path, values in spread]
    if 2 * len(faults := [fault for fault in verdicts if fault]) > len(verdicts):
        raise UserError(
            f"{faults[0]} Scale the images of that split likewise, or train with a wider "
            "train_dataloader.dataset.pixel_range."
        )


def _pixels(
    image: Image.Image, path: str | Path | None, pixel_range: PixelRange | None, strict: bool
) -> np.ndarray:
    if _is_deep(image) if path else image.mode.startswith(("I", "F")):
        values = _deep_values(image, path or "")
        name = path or "An image"
        if strict and pixel_range and (fault := _other_scale(name, values, pixel_range)):
            raise UserError(f"{fault} Scale it likewise.")
        grey_or_colour = np.atleast_3d(as_bytes(values, pixel_range))
        return grey_or_colour.repeat(3 // grey_or_colour.shape[2], axis=2)
    ImageOps.exif_transpose(image, in_place=True)
    image = image if image.mode == "RGB" else image.convert("RGB")
    pixels = bytearray(image.tobytes("raw", "BGR"))
    return np.frombuffer(pixels, np.uint8).reshape(image.height, image.width, 3)


def read_image(
    source: str | Path | Image.Image, pixel_range: PixelRange | None = (), strict: bool = False
) -> np.ndarray:
    """Decode to upright (H, W, 3) BGR bytes, as the hosts' pipelines expect.

    A Pillow image may be turned in place. ``strict`` refuses a deep image of another scale.
    """
    if isinstance(source, Image.Image):
        return _pixels(source, None, pixel_range, strict)
    with _opened(source) as image:
        return _pixels(image, source, pixel_range, strict)


def _ends_like_a_jpeg(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(-2, os.SEEK_END)
        return file.read() == b"\xff\xd9"


def _fault(path: str, size: Size | None, decode: bool) -> str | None:
    try:
        with _opened(path) as image:
            if size and size not in (sizes := _sizes(image)):
                return "{}: annotated as {}x{}, but it is {}x{}".format(path, *size, *sizes[1])
            if image.format == "PNG" and not decode and "exif" not in image.info:
                image.verify()
            elif decode or image.format != "JPEG" or not _ends_like_a_jpeg(path):
                image.load()
    except UserError as error:
        return str(error)
    return None


def check_images(images: Sequence[tuple[str, Size | None]], decode: bool = False) -> None:
    """Raise one error that lists the missing, damaged and wrongly sized images.

    Without ``decode``, a JPEG passes on its header and end marker, and a PNG on its checksums.
    """

    def check(start: int) -> list[str | None]:
        return [_fault(path, size, decode) for path, size in images[start : start + 64]]

    faults: list[str] = []
    bar = tqdm(total=len(images), desc="Checking images", delay=2, leave=False, disable=None)
    with bar, ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for results in pool.map(check, range(0, len(images), 64)):
            faults += filter(None, results)
            bar.update(len(results))
    if faults:
        listed = some_of(faults, 20, "\n  ")
        raise UserError(f"{len(faults)} of {len(images)} images cannot be used:\n  {listed}")
