import json
import unicodedata

import pytest
from helpers import coco, fresh_process, mmortho, refusal, write_coco, write_coco2017, write_image
from PIL import Image

from mmortho.data.layouts import find_layout


@pytest.fixture
def check(capsys):
    def check(root, *options):
        before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
        mmortho("check-data", root, "--json", *options)
        assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before
        return json.loads(capsys.readouterr().out)

    return check


@pytest.fixture
def root(tmp_path):
    (tmp_path / "my données").mkdir()
    return tmp_path / "my données"


def sizes(summary):
    return [(summary[split]["images"], summary[split]["objects"]) for split in ("train", "val")]


@pytest.mark.parametrize(
    "name,files",
    [
        (
            "COCO 2017",
            {f"annotations/instances_{s}2017.json": f"{s}2017" for s in ("train", "val")},
        ),
        ("Roboflow", {f"{s}/_annotations.coco.json": s for s in ("train", "valid", "test")}),
        ("Roboflow", {f"{s}/_annotations.coco.json": s for s in ("train", "test")}),
        (
            "CVAT",
            {f"annotations/instances_{s}.json": f"images/{s}" for s in ("Train", "Validation")},
        ),
        ("COCO format", {f"{s}.json": "images" for s in ("train", "val")}),
    ],
)
def test_layouts_with_splits(name, files, root, check):
    for (path, images), count in zip(files.items(), (5, 3, 2), strict=False):
        for image in (document := coco(count))["images"]:
            image["file_name"] = f"{count}_{image['file_name']}"
        write_coco(root / path, document, root / images)
    if name == "COCO 2017":
        write_coco(root / "annotations/person_keypoints_val2017.json", coco())
    summary = check(root)
    assert (summary["layout"], summary["classes"]) == (name, ["cat", "dog"])
    assert sizes(summary) == [(5, 10), (3, 6)] and not summary["held_out"]


@pytest.mark.parametrize(
    "path,images,written",
    [
        ("annotations/instances_default.json", "images", "{}"),
        ("annotations/instances_default.json", "images/default", "{}"),
        ("result.json", "images", "images\\{}"),
        ("result.json", "images", "../../label-studio/media/upload/7/{}"),
        ("result.json", "images", "/data/local-files/?d={}"),
        ("labels.json", ".", "C:\\Users\\me\\Pictures\\{}"),
        ("labels.json", ".", "{}"),
    ],
)
def test_layouts_with_one_file_hold_some_out(path, images, written, root, check):
    write_coco(root / path, document := coco(10), root / images)
    for image in document["images"]:
        image["file_name"] = written.format(image["file_name"])
    write_coco(root / path, document)
    summary = check(root)
    assert sizes(summary) == [(8, 16), (2, 4)] and summary["held_out"]

    def parts():
        layout = find_layout(root)
        return [{s.path for s in source.read().samples} for source in (layout.train, layout.val)]

    train, val = parts()
    document["images"].reverse()
    write_coco(root / path, document)
    assert not train & val and parts() == [train, val]


def test_a_stray_json_is_no_second_reading_but_a_second_export_is(root, check):
    write_coco(root / "a.json", coco(5), root)
    (root / "results.json").write_text("[]")
    assert sizes(check(root))[0] == (4, 8)
    write_coco(root / "b.json", coco(5))
    message = refusal("check-data", root)
    assert "a.json" in message and "b.json" in message


def test_an_image_is_never_borrowed_or_guessed(root):
    document = coco()
    document["images"][0]["file_name"], document["images"][1]["file_name"] = "a/1.jpg", "b/1.jpg"
    write_coco(root / "labels.json", document, root)
    (root / "a").rename(root / "c")
    assert "could be" in refusal("check-data", root)
    (root / "c/1.jpg").unlink()
    assert "a/1.jpg: not found" in refusal("check-data", root)


def test_names_in_any_script_under_an_ascii_locale(root):
    document = coco(names=("猫", "chèvre"))
    document["images"][0]["file_name"] = "été 1.jpg"
    write_coco2017(root, document, document)
    (root / "val2017/été 1.jpg").rename(
        root / "val2017" / unicodedata.normalize("NFD", "ÉTÉ 1.JPG")
    )
    ascii_locale = dict(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    output = fresh_process("-m", "mmortho", "check-data", root, "--json", **ascii_locale)
    assert json.loads(output)["classes"] == ["猫", "chèvre"]
    assert "All 4 images" in fresh_process("-m", "mmortho", "check-data", root, **ascii_locale)


def test_the_summary_counts_what_was_mended(root, check, tmp_path):
    train = coco(3)
    train["annotations"][0]["bbox"], train["annotations"][1]["bbox"] = [1, 1, 0, 0], [60, 1, 9, 9]
    del train["annotations"][4:]
    write_coco2017(root, train, coco(names=("dog", "emu")))
    del train["images"][0]["width"]
    write_coco(root / "annotations/instances_train2017.json", train)
    summary = check(root, "--sheet", tmp_path / "sheet.png")
    assert summary["classes"] == ["cat", "dog", "emu"]
    assert summary["train"]["notes"] == {
        "zero-size boxes dropped": 1,
        "boxes clipped to the image": 1,
        "image sizes filled in": 1,
        "images with no objects": 1,
    }
    assert Image.open(tmp_path / "sheet.png").size == (1200, 321)


@pytest.mark.parametrize("val", ["val", "valid", "test", "Validation"])
def test_class_folders_with_splits(val, root, check):
    for name in ("train/cat/1.JPG", "train/cat/sub/2.jpeg", "train/dog/1.png", f"{val}/dog/1.jpg"):
        write_image(root / name, seed=list(name.encode()))
    write_image(root / "train/.ipynb_checkpoints/1.jpg")
    for junk in (".DS_Store", "cat/Thumbs.db", "cat/._1.jpg"):
        (root / "train" / junk).write_text("junk")
    summary = check(root)
    assert summary["classes"] == ["cat", "dog"] and sizes(summary) == [(3, 3), (1, 1)]


def test_class_folders_without_splits_even_if_a_class_is_called_train(root, check):
    for name in ("bus", "train"):
        for number in range(5):
            write_image(root / f"{name}/{number}.jpg")
    (root / "info.json").write_text("{}")
    assert check(root)["val"]["per_class"] == {"bus": 1, "train": 1}


def test_folders_that_hold_no_data_set(root):
    assert "no folder" in refusal("check-data", root / "absent")
    write_image(root / "1.jpg")
    assert "nor a folder per class" in refusal("check-data", root)
    write_image(root / "train/cat/1.jpg")
    write_image(root / "train/cat/2.jpg")
    write_image(root / "val/1.jpg")
    assert "val must hold a folder of images for each class" in refusal("check-data", root)


def test_the_folder_around_an_unpacked_archive(tmp_path):
    write_coco2017(tmp_path / "boxes/export")
    for name in ("cat", "dog"):
        write_image(tmp_path / f"folders/pets/train/{name}/1.jpg")
    (tmp_path / "boxes/__MACOSX").mkdir()
    for outer, inner in ("boxes", "export"), ("folders", "pets"):
        assert find_layout(tmp_path / outer) == find_layout(tmp_path / outer / inner)
