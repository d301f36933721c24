import os

import cv2
import numpy as np
import pytest
from helpers import write_image
from PIL import Image

from mmortho import UserError
from mmortho.data.images import check_images, image_size, read_image
from mmortho.deploy.frames import Frame


@pytest.mark.parametrize(
    "image,kind,bgr",
    [
        (Image.new("RGB", (9, 7), (200, 100, 0)), "PNG", (0, 100, 200)),
        (Image.new("RGBA", (9, 7), (200, 100, 0, 255)), "PNG", (0, 100, 200)),
        (Image.new("RGB", (9, 7), (255, 102, 0)).convert("P"), "GIF", (0, 102, 255)),
        (Image.new("CMYK", (9, 7), (55, 155, 255, 0)), "JPEG", (0, 100, 200)),
        (Image.new("L", (9, 7), 90), "JPEG", (90, 90, 90)),
        (Image.new("I;16", (9, 7), 90 * 257), "PNG", (90, 90, 90)),
        (Image.new("I;16", (9, 7), 90 * 257), "TIFF", (90, 90, 90)),
    ],
)
def test_every_mode_loads_whatever_the_name_says(image, kind, bgr, tmp_path):
    image.save(tmp_path / "a.jpg", kind)
    check_images([(str(tmp_path / "a.jpg"), (9, 7))])
    pixels = read_image(tmp_path / "a.jpg")
    assert pixels.shape == (7, 9, 3) and np.abs(pixels - np.array(bgr)).max() <= 2


def test_pixels_are_opencvs(tmp_path):
    write_image(tmp_path / "a.jpg")
    difference = read_image(tmp_path / "a.jpg").astype(int) - cv2.imread(str(tmp_path / "a.jpg"))
    assert np.abs(difference).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_exif_rotation_is_applied_once(name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    write_image(tmp_path / "stored.png", (64, 48))
    write_image(path := tmp_path / name, (64, 48), exif=exif, lossless=True)
    assert np.array_equal(read_image(path), np.rot90(read_image(tmp_path / "stored.png"), -1))
    assert image_size(path) == (48, 64)
    check_images([(str(path), (64, 48)), (str(path), (48, 64))])


@pytest.mark.parametrize("decode", [False, True])
def test_every_bad_image_is_listed(decode, tmp_path):
    for name in ("good.jpg", "cut.jpg", "cut.png", "flipped.png", "small.jpg"):
        write_image(tmp_path / name, (32, 24) if name == "small.jpg" else (64, 48))
    for name in ("cut.jpg", "cut.png"):
        os.truncate(tmp_path / name, 1200)
    with open(tmp_path / "flipped.png", "r+b") as file:
        file.seek(300)
        file.write(b"\0" * 50)
    (tmp_path / "text.jpg").write_text("<html>")
    paths = [*tmp_path.iterdir(), tmp_path / "absent.jpg"]
    with pytest.raises(UserError, match="6 of 7 images") as error:
        check_images([(str(path), (64, 48)) for path in paths], decode)
    assert "annotated as 64x48, but it is 32x24" in str(error.value)
    assert [path.name for path in paths if path.name not in str(error.value)] == ["good.jpg"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [9000, 60000])
def test_an_oversized_image_is_refused_from_its_header(side, tmp_path):
    (tmp_path / "a.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(UserError, match="limit of 80,000,000 pixels"):
        read_image(tmp_path / "a.pgm")


@pytest.mark.parametrize("scale,dtype", [(16, np.uint16), (1 / 4096, np.float32)])
def test_prediction_refuses_a_deep_image_of_another_scale(scale, dtype, tmp_path):
    twelve_bits = np.linspace(0, 4095, 400).reshape(20, 20)
    Image.fromarray((twelve_bits * scale).astype(dtype)).save(other := tmp_path / "other.tif")
    with pytest.raises(UserError, match=r"other\.tif: .* the model's from 0 to 4096"):
        Frame(1, {}, other).pixels((0, 4096))
    twelve_bits[0] = 60000  # Hot pixels
    Image.fromarray(twelve_bits.astype(np.uint16)).save(same := tmp_path / "same.tif")
    assert Frame(1, {}, same).pixels((0, 4096))[10, 0, 0] == 128
