"""Every command sees an image upright, and scores it in the frame of its labels."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import mmortho, printed_json, results_in, scores_of
from PIL import ExifTags, Image

SIZE = 96, 80
# What a camera stores under each EXIF number, given the upright picture
STORED = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def stored_box(box, orientation):
    """Found by painting it, and turning the painting."""
    x, y, width, height = box
    painting = Image.new("L", SIZE)
    painting.paste(255, (x, y, x + width, y + height))
    left, top, right, bottom = painting.transpose(STORED[orientation]).getbbox()
    return [left, top, right - left, bottom - top]


def photos(shapes, folder, suffix="png", orientation=None, labels_turn=False):
    truth = json.loads((shapes / "annotations/instances_val2017.json").read_text())
    Path(folder, "val").mkdir(parents=True)
    for entry in truth["images"]:
        image, exif = Image.open(shapes / "val2017" / entry["file_name"]), Image.Exif()
        image = image.crop((0, 0, *SIZE))
        if orientation:
            image, exif[ExifTags.Base.Orientation] = (
                image.transpose(STORED[orientation]),
                orientation,
            )
        entry["file_name"] = entry["file_name"].replace("png", suffix)
        entry["width"], entry["height"] = image.size if labels_turn else SIZE
        image.save(Path(folder, "val", entry["file_name"]), exif=exif)
    for entry in truth["annotations"]:
        x, y, width, height = map(int, entry["bbox"])
        box = [x, y, width, min(height, SIZE[1] - y)]
        x, y, width, height = entry["bbox"] = stored_box(box, orientation) if labels_turn else box
        entry["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    Path(folder, "val/labels.json").write_text(json.dumps(truth))
    return folder


def seen_by_each_command(checkpoint, folder, capsys):
    mmortho(
        "test", checkpoint, "--data", folder, "--work-dir", "w", "--show-dir", f"{folder}.shown"
    )
    tested = [scores_of("w")[f"coco/{kind}_mAP_50"] for kind in ("bbox", "segm")]
    shutil.rmtree("w")
    mmortho("predict", checkpoint, f"{folder}/val", "--out", f"{folder}.found")
    files = f"{folder}/val/labels.json", f"{folder}.found/results.json"
    scores = printed_json(capsys, "evaluate", *files)
    assert [scores["bbox_mAP_50"], scores["segm_mAP_50"]] == pytest.approx(tested, abs=1e-3)
    shown = np.asarray(Image.open(min(Path(f"{folder}.shown").glob("0*"))), float)
    return tested, [entry["bbox"] for entry in results_in(f"{folder}.found")], shown


@pytest.mark.parametrize(
    "suffix,orientation,labels_turn",
    [*(("png", number, True) for number in STORED), ("tif", 6, False), ("tif", 8, True)],
)
def test_a_turned_photo_gives_the_upright_ones_results(
    suffix, orientation, labels_turn, detector, shapes, here, capsys
):
    scores, boxes, shown = seen_by_each_command(detector[1], photos(shapes, "upright"), capsys)
    folder = photos(shapes, "turned", suffix, orientation, labels_turn)
    turned = seen_by_each_command(detector[1], folder, capsys)
    assert scores[0] > 0 and turned[0] == pytest.approx(scores, abs=1e-3)
    assert turned[1] == boxes and np.abs(turned[2] - shown).mean() < 0.5
