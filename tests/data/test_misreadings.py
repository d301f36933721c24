"""Data that looks fine, and would be read wrongly."""

import hashlib
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import (
    BRIEF,
    ROOT,
    coco,
    configured,
    mmortho,
    printed_json,
    refusal,
    results_in,
    small_config,
    write_coco,
    write_coco2017,
    write_image,
)
from mmengine.registry import DATASETS, DefaultScope
from PIL import Image
from pycocotools import mask as rle

from mmortho import Predictor, predict
from mmortho.catalog import HEADLINE_CONFIG
from mmortho.data.datasets import source_of
from mmortho.data.formats.coco import read_coco
from mmortho.data.images import measure_pixel_range, read_image
from mmortho.data.layouts import find_layout
from mmortho.weights import read_checkpoint

GREY = np.arange(256, dtype=np.uint8).reshape(16, 16)

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    "name,values",
    [
        ("a.png", GREY.astype(np.uint16) * 16),
        ("a.png", GREY.astype(np.uint16) * 257),
        ("a.png", np.dstack([GREY] * 3).astype(np.uint16) * 4),
        ("a.tif", np.dstack([GREY] * 3).astype(np.uint16) * 64),
        ("a.tif", GREY.astype(np.float32) / 255),
        ("a.tif", GREY.astype(np.float32)),
        ("a.tif", GREY.astype(np.float32) / 51),
        ("a.tif", np.where(GREY, GREY / 255, -9999).astype(np.float32)),
    ],
)
def test_deep_images_look_like_the_clean_one_and_share_one_scale(name, values):
    cv2.imwrite(name, values)
    cv2.imwrite(f"dark_{name}", values[:4])
    scale = measure_pixel_range([name, f"dark_{name}"])
    assert np.array_equal(read_image(name, scale), np.dstack([GREY] * 3))
    assert np.array_equal(read_image(f"dark_{name}", scale)[..., 0], GREY[:4])


def test_the_scale_is_named_and_travels_in_the_checkpoint(shapes, here, capsys):
    shutil.copytree(shapes, "data")
    for path in Path("data").rglob("*.png"):
        Image.fromarray(np.asarray(Image.open(path).convert("L")).astype(np.uint16) * 16).save(path)
    mmortho("train", small_config(here, "faster"), "--data", "data", "--work-dir", "run", *BRIEF)
    assert "scaled from 0 (black) to 4096" in capsys.readouterr().out
    mmortho("export", "run/epoch_1.pth", "model.safetensors")

    Image.fromarray(GREY // 8).save("dark.png")  # Alone, it would pass for a 10-bit image.
    Image.fromarray((GREY // 8).astype(np.uint16) * 16).save("deep.png")
    predictor = Predictor("model.safetensors")
    clean, deep = (
        [r["bbox"] for r in predictor(name).results] for name in ("dark.png", "deep.png")
    )
    assert clean and deep == clean

    cfg = configured("run/small_faster.py")
    with DefaultScope.overwrite_default_scope("mmdet"):
        for loader in cfg.train_dataloader, cfg.val_dataloader:
            assert DATASETS.build(loader.dataset)[0]["inputs"].max() > 100


def test_a_split_of_another_scale_is_refused_but_not_a_bright_image(here):
    def save(paths, scale):
        for path in paths:
            grey = np.resize(GREY, Image.open(path).size[::-1])
            Image.fromarray(grey.astype(np.uint16) * scale).save(path)

    for split in "train", "val":
        document = coco(4)
        for image in document["images"]:
            image["file_name"] = f"{split}{image['id']}.png"
        write_coco(f"data/{split}/labels.json", document, f"data/{split}")
    training, scored = (sorted(Path("data", name).glob("*.png")) for name in ("train", "val"))
    save(training, 16)
    save(scored, 15)
    save(scored[:1], 257)
    train = ["train", small_config(here, "faster"), "--data", "data", *BRIEF]
    mmortho(*train, "--work-dir", "run")
    save(scored, 257)
    for command in train, ["test", "run/epoch_1.pth", "--data", "data"], ["check-data", "data"]:
        assert "to 65535, but the model's from 0 to 4096" in refusal(*command)


def test_format_1_keeps_its_scale():
    Image.fromarray(GREY.astype(np.uint16) * 16).save("deep.png")
    Image.fromarray(GREY // 16).save("as_it_was_read.png")
    model = ROOT / "tests/fixtures/format_1.pth"
    deep, clean = (predict(model, name).results for name in ("deep.png", "as_it_was_read.png"))
    assert [entry["score"] for entry in deep] == [entry["score"] for entry in clean]


@pytest.mark.parametrize("task", ["detection", "classification"])
def test_a_photos_copies_stay_together(task):
    document = coco(30)
    for number, image in enumerate(document["images"]):
        image["file_name"] = f"{'ab'[number // 15]}/p{number // 3}_jpg.rf.{number:032x}.jpg"
    write_coco("data/labels.json", document, "data")
    layout = find_layout("data", task)
    train, val = (
        {s.file_name[:5] for s in part.read().samples} for part in (layout.train, layout.val)
    )
    assert (len(train), len(val)) == (8, 2) and not train & val


@pytest.mark.parametrize("split", ["val", "test"])
def test_a_file_that_is_scored_is_not_trained_on(split, here, capsys):
    for name in "train", "val", "test":
        write_coco(f"data/{name}/labels.json", coco(4), f"data/{name}")
    shutil.copy("data/train/3.jpg", f"data/{split}/1.jpg")
    run = ["--data", "data", "--work-dir", "run", "--batch-size", 1, *BRIEF]
    mmortho("train", small_config(here, "faster"), *run)
    assert "left out, as they are scored too: 1" in capsys.readouterr().out
    assert read_checkpoint("run/epoch_1.pth").meta["iter"] == 3


def first_object(**changes):
    document = coco()
    document["annotations"][0].update(changes)
    return read_coco(write_coco("labels.json", document)).samples[0].objects[0]


def test_a_rotated_box_becomes_the_box_around_it():
    assert first_object(bbox=[10, 15, 30, 10], attributes=dict(rotation=90.0)).box == (
        20,
        5,
        10,
        30,
    )
    side = 20 * 2**0.5
    box = first_object(bbox=[20, 14, 20, 20], attributes=dict(rotation=315)).box
    assert box == pytest.approx((30 - side / 2, 24 - side / 2, side, side))


def test_an_object_flagged_to_ignore_is_a_crowd():
    assert first_object(ignore=1).crowd and not first_object(ignore=0).crowd


def test_corners_in_the_place_of_boxes_stop_the_run():
    document = coco()
    for entry in document["annotations"]:
        x, y, width, height = entry["bbox"]
        entry["bbox"] = [x, y, x + width, y + height]
    assert "x1, y1, x2, y2" in refusal("check-data", write_coco2017(Path("data"), document))


@pytest.mark.parametrize(
    "used,classes", [(False, ("cat", "dog")), (True, ("Background", "cat", "dog"))]
)
def test_a_background_category_is_dropped_unless_it_has_objects(used, classes):
    document = coco()
    document["categories"].insert(0, dict(id=0, name="Background"))
    document["annotations"][0]["category_id"] = 0 if used else 1
    assert read_coco(write_coco("labels.json", document)).classes == classes


@pytest.mark.parametrize("height", [40, 48, 60])
def test_run_lengths_must_add_up(height):
    pixels = np.random.default_rng(0).random((height, 64)) < np.linspace(0, 0.5, 64)
    counts = rle.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    document = coco()
    document["annotations"][1]["segmentation"] = dict(size=[48, 64], counts=counts)
    command = "check-data", write_coco2017(Path("data"), document)
    if height == 48:
        mmortho(*command)
    else:
        assert "annotations[1]: its mask's counts do not add up" in refusal(*command)


def test_a_validation_folder_without_labels_stops_the_run(classifier):
    for number, name in enumerate(("train/cat", "train/dog", "val/images")):
        write_image(f"data/{name}/1.jpg", seed=number)
    for command in ["check-data"], ["train", classifier[0], "--data"]:
        assert "(images) is in the training data" in refusal(*command, "data")


def test_our_own_output_is_never_data(classifier, colours, here, capsys):
    shutil.copytree(colours / "train", here, dirs_exist_ok=True)
    before = printed_json(capsys, "check-data", ".")
    for folder in [], ["--work-dir", "run"]:
        mmortho("train", classifier[0], "--data", ".", *BRIEF, *folder)
    mmortho("predict", "run/epoch_1.pth", "red")
    mmortho("explain", "run/epoch_1.pth", "red/0.png")
    mmortho("check-data", ".", "--sheet", "red/sheet.jpg")
    assert printed_json(capsys, "check-data", ".") == before


@pytest.mark.parametrize("kind", ["mask", "classifier"])
def test_a_very_thin_image_and_a_newline_in_a_name(kind, here):
    document = coco(5, names=("two\nlines", "dog"))
    document["images"][0].update(width=4000, height=8)
    for entry in document["annotations"]:
        entry.update(bbox=[4, 1, 20, 6], segmentation=[[4, 1, 24, 1, 24, 7]])
    write_coco2017(Path("data"), document, document)
    if kind == "classifier":
        shutil.rmtree("data/annotations")
        Path("data/train2017").rename("data/two\nlines")
    mmortho("check-data", "data", "--sheet", "sheet.jpg")
    mmortho("train", small_config(here, kind), "--data", "data", "--work-dir", "run", *BRIEF)
    mmortho("predict", "run/epoch_1.pth", "data/val2017", "--out", "found", "--score-thr", 0)
    assert "two\nlines" in {entry["category_name"] for entry in results_in("found")}
    assert len(list(Path("found").glob("*.jpg"))) == 5


def test_masks_are_never_held_at_the_images_size(detector, shapes, monkeypatch):
    monkeypatch.setattr("mmdet.models.roi_heads.mask_heads.fcn_mask_head._do_paste_mask", None)
    mmortho("test", detector[1], "--data", shapes, "--out", "r.json")
    tested = json.loads(Path("r.json").read_text())[0]["segmentation"]
    assert predict(detector[1], shapes / "val2017/0001.png").results[0]["segmentation"] == tested


def test_a_pipeline_that_a_hook_switches_in_reads_images_as_the_first_did(shapes):
    from mmengine.dataset import Compose

    given = configured(HEADLINE_CONFIG, job="train", data=str(shapes)).train_dataloader.dataset
    with DefaultScope.overwrite_default_scope("mmdet"):
        dataset = DATASETS.build(dict(given, pixel_range=(0, 4096)))
        dataset.pipeline = Compose([dict(type="LoadImageFromFile", to_float32=True)])
    Image.fromarray(GREY.astype(np.uint16) * 16).save("deep.png")
    assert np.array_equal(dataset.pipeline(dict(img_path="deep.png"))["img"][..., 0], GREY)


def test_a_model_that_saw_no_deep_image_scales_each_by_itself(classifier):
    for name, factor in (
        ("clean.png", np.uint8(1)),
        ("a.png", np.uint16(4)),
        ("b.png", np.uint16(256)),
    ):
        Image.fromarray(GREY.astype(factor.dtype) * factor).save(name)
    scores = [round(entry["score"], 5) for entry in predict(classifier[1], ".").results]
    assert scores == scores[:3] * 3


def test_format_1_is_scored_on_the_files_that_it_held_out():
    for number in range(60):
        name = f"{('blue', 'red')[number % 2]}/p{number // 6}_jpg.rf.{number:032x}.jpg"
        write_image(f"data/{name}", seed=number)

    def hash_of(path):
        return hashlib.sha256(path.relative_to("data").as_posix().encode()).digest()

    expected = {
        p.name for c in Path("data").iterdir() for p in sorted(c.iterdir(), key=hash_of)[:6]
    }
    model = read_checkpoint(ROOT / "tests/fixtures/format_1.pth")
    dataset = configured(None, checkpoint=model, job="test", data="data").test_dataloader.dataset
    assert {Path(sample.path).name for sample in source_of(dataset).read().samples} == expected


def test_a_hot_pixel_and_a_narrow_band_keep_their_contrast():
    hot = GREY.astype(np.uint16) * 16
    hot[-1, -1] = 65535
    for name, values in ("hot.png", hot), ("kelvin.tif", GREY / np.float32(17) + 290):
        cv2.imwrite(name, values)
        pixels = read_image(name, measure_pixel_range([name]))[..., 0]
        assert np.abs(pixels.astype(int) - GREY).max() <= 1
