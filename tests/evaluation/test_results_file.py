"""``evaluate`` matches results to the right images and classes, or says why it cannot."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import BRIEF, coco, mmortho, perfect_results, printed_json, refusal, write_coco

pytestmark = pytest.mark.usefixtures("here")


def evaluation(results, truth=None, name="val/labels.json"):
    Path("results.json").write_text(json.dumps(results))
    return "evaluate", write_coco(name, truth or coco()), "results.json"


def named(results, folder="", names=("cat", "dog")):
    return [
        dict(r, file_name=f"{folder}{r['image_id']}.jpg", category_name=names[r["category_id"] - 1])
        for r in results
    ]


def misplaced(results):
    return [{**result, "bbox": [0, 0, 2, 2], "score": 1.0} for result in results]


def test_a_misspelt_class_is_not_dropped_in_silence():
    results = named(perfect_results(coco()), names=("Cat", "dog"))
    message = refusal(*evaluation(results))
    assert "Cat" in message and "cat" in message


def test_a_class_that_the_file_lacks_is_left_out_as_in_test_and_counted(capsys):
    results = perfect_results(coco())
    mmortho(*evaluation(named(results) + named(results, names=("owl", "owl"))), "--json")
    printed = capsys.readouterr()
    assert json.loads(printed.out)["bbox_mAP"] == 1 and "no owl: 4" in printed.err


def test_only_the_right_folders_results_count(capsys):
    results = perfect_results(coco())
    both = named(misplaced(results), "train/") + named(results, "val/")
    assert printed_json(capsys, *evaluation(both))["bbox_mAP"] == 1


def test_folders_that_cannot_be_told_apart_get_a_message():
    results = perfect_results(coco())
    message = refusal(*evaluation(named(results, "monday/") + named(results, "friday/")))
    assert "monday/1.jpg" in message and "friday/1.jpg" in message


def test_classes_that_count_from_0_are_noticed_behind_a_background_class():
    truth = coco()
    truth["categories"].insert(0, dict(id=0, name="_background_"))
    results = [{**r, "category_id": r["category_id"] - 1} for r in perfect_results(truth)]
    assert "shifted by one" in refusal(*evaluation(results, truth))


@pytest.mark.parametrize("stem", ["p{}", "00{}7"])
def test_a_files_stem_serves_as_its_id(stem, capsys):
    truth = coco()
    for image in truth["images"]:
        image["file_name"] = f"{stem.format(image['id'])}.jpg"
    results = perfect_results(truth)
    for result in results:
        name = stem.format(result["image_id"])
        result["image_id"] = int(name) if name.isdecimal() else name
    assert printed_json(capsys, *evaluation(results, truth))["bbox_mAP"] == 1


def scored_images(checkpoint, data, *options):
    every_box = ["--cfg-options", "model.test_cfg.rcnn.score_thr=0"]
    mmortho(
        "test", checkpoint, *["--data", data] * bool(data), "--out", "r.json", *every_box, *options
    )
    return len({result["image_id"] for result in json.loads(Path("r.json").read_text())})


def single_split(shapes, split, folder):
    shutil.copytree(shapes / split, folder)
    shutil.copy(shapes / f"annotations/instances_{split}.json", f"{folder}/_annotations.coco.json")
    return folder


def test_a_single_split_is_scored_whole_unless_it_was_trained_on(detector, shapes):
    test = single_split(shapes, "val2017", "export/test")
    assert scored_images(detector[1], test) == 5

    everything = single_split(shapes, "train2017", "everything")
    mmortho("train", detector[0], "--data", everything, "--work-dir", "run", *BRIEF)
    other = ["--cfg-options", f"test_dataloader.dataset.data_root={test}"]
    assert [scored_images("run/epoch_1.pth", None, *o) for o in ([], ["--all-images"], other)] == [
        2,
        8,
        5,
    ]
    Path(everything).rename("moved")
    assert scored_images("run/epoch_1.pth", "moved") == 2
    assert scored_images("run/epoch_1.pth", "moved", "--all-images") == 8
    assert scored_images("run/epoch_1.pth", test) == 5
