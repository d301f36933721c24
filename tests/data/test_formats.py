"""YOLO, Pascal VOC and LabelMe give what the same objects give in COCO JSON."""

import json
import math
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path

import pytest
from helpers import (
    BRIEF,
    SHARED,
    mmortho,
    needs_shared,
    printed_json,
    refusal,
    scores_of,
    small_config,
    write_image,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from mmortho.data.layouts import find_layout
from mmortho.evaluation.ground_truth import read_truth_and_results
from mmortho.evaluation.scores import score

SIZE = 200, 100
NAMES = ["cat", "dog"]
PETS = [("cat", (20, 10, 80, 50)), ("dog", (120, 40, 180, 90))]
BOXES = [("cat", (20, 10, 60, 40)), ("dog", (120, 40, 60, 50))]

pytestmark = pytest.mark.usefixtures("here")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())


def picture(path):
    write_image(path, SIZE, zlib.crc32(str(path).encode()))


def yolo(objects=PETS, polygons=False):
    lines = []
    for name, (x1, y1, x2, y2) in objects:
        centred = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
        values = (x1, y1, x2, y1, x2, y2, x1, y2) if polygons else centred
        shares = (f"{value / SIZE[place % 2]:.6f}" for place, value in enumerate(values))
        lines.append(f"{NAMES.index(name)} {' '.join(shares)}\n")
    return "".join(lines)


def voc(objects=PETS, size=SIZE, extra=""):
    lines = ["<annotation>", "<filename>before_renaming.jpg</filename>"]
    lines.append("<size><width>{}</width><height>{}</height></size>".format(*size))
    box = "<xmin>{}.0</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    for name, corners in objects:
        own = extra * (name == "dog")
        lines.append(
            f"<object><name>{name}</name>{own}<bndbox>{box.format(*corners)}</bndbox></object>"
        )
    return "\n".join([*lines, "</annotation>\n"])


def labelme(objects=PETS, shapes=()):
    drawn = [dict(label=n, shape_type="rectangle", points=[c[2:], c[:2]]) for n, c in objects]
    page = dict(shapes=[*drawn, *shapes], imagePath="..\\old\\a.jpg", imageData=None)
    return json.dumps(dict(page, imageWidth=SIZE[0], imageHeight=SIZE[1]), indent=1)


WRITERS = {"txt": yolo, "xml": voc, "json": labelme}


def data_set(root, suffix, splits):
    """``splits`` gives the objects of each image."""
    for split, images in splits.items():
        coco = dict(
            images=[], annotations=[], categories=[dict(id=0, name="cat"), dict(id=1, name="dog")]
        )
        for number, objects in enumerate(images):
            picture(f"{root}/{split}/p{number}.jpg")
            if suffix in WRITERS:
                write(f"{root}/{split}/p{number}.{suffix}", WRITERS[suffix](objects))
            coco["images"].append(dict(id=number, file_name=f"p{number}.jpg"))
            for name, (x1, y1, x2, y2) in objects:
                box = [x1, y1, x2 - x1, y2 - y1]
                coco["annotations"].append(
                    dict(image_id=number, category_id=NAMES.index(name), bbox=box)
                )
        if suffix == "coco":
            write(f"{root}/{split}/labels.json", json.dumps(coco))
    if suffix == "txt":
        write(f"{root}/classes.txt", "cat\ndog\n")
    return root


def pets(suffix, **counts):
    counts = counts or dict(train=3, val=2)
    return data_set("data", suffix, {split: [PETS] * count for split, count in counts.items()})


def records(root="data"):
    layout = find_layout(root)
    return [
        [
            (s.size, [(o.name, o.box, o.area, o.crowd) for o in s.objects])
            for s in source.read().samples
        ]
        for source in (layout.train, layout.val)
    ]


def boxes(source):
    return [[(item.name, item.box) for item in sample.objects] for sample in source.read().samples]


def counts(capsys, root="data"):
    summary = printed_json(capsys, "check-data", root)
    splits = filter(None, map(summary.get, ("train", "val", "test")))
    return [(split["images"], split["objects"]) for split in splits]


@st.composite
def objects(draw):
    x, y = draw(st.integers(0, 198)), draw(st.integers(0, 98))
    corners = x, y, draw(st.integers(x + 2, 200)), draw(st.integers(y + 2, 100))
    return draw(st.sampled_from(NAMES)), corners


IMAGES = st.lists(st.lists(objects(), max_size=4), max_size=3).map(lambda more: [PETS, *more])


@settings(max_examples=15)
@given(train=IMAGES, val=IMAGES, misses=st.lists(st.integers(0, 9), min_size=20, max_size=20))
def test_all_four_formats_give_the_same_records_and_scores(train, val, misses):
    truth = [(number, *item) for number, items in enumerate(val) for item in items]
    results = [
        dict(
            file_name=f"p{n}.jpg",
            category_name=name,
            score=1 / (2 + miss),
            bbox=[x + miss, y, r - x, b - y],
        )
        for (n, name, (x, y, r, b)), miss in zip(truth, misses, strict=False)
    ]
    seen = []
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/results.json", json.dumps(results))
        for suffix in "coco", *WRITERS:
            root = data_set(f"{folder}/{suffix}", suffix, dict(train=train, val=val))
            split, found = read_truth_and_results(root, f"{folder}/results.json")
            seen.append((records(root), score(split.samples, found, split.classes, "bbox", 100)[0]))
    assert seen[0][1]["bbox_mAP_50"] > 0 and seen[1:] == [seen[0]] * 3


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_trains_tests_and_evaluates_with_a_test_split(suffix, here, capsys):
    pets(suffix, train=4, val=2, test=3)
    assert counts(capsys) == [(4, 8), (2, 4), (3, 6)]
    mmortho("train", small_config(here, "faster"), "--data", "data", "--work-dir", "run", *BRIEF)
    assert "train: 4 images" in capsys.readouterr().out
    mmortho("test", "run/epoch_1.pth", "--split", "test", "--work-dir", "w", "--out", "r.json")
    assert len({entry["image_id"] for entry in json.loads(Path("r.json").read_text())}) == 3
    mmortho("predict", "run/epoch_1.pth", "data", "--out", "found", "--no-pictures")
    for results in "r.json", "found/results.json":
        scores = printed_json(capsys, "evaluate", "data", results, "--split", "test")
        assert scores["bbox_mAP_50"] == pytest.approx(scores_of("w")["coco/bbox_mAP_50"], abs=1e-3)


def test_a_test_split_that_is_not_there(detector, shapes):
    assert "no test split" in refusal("test", detector[1], "--data", shapes, "--split", "test")


def test_evaluate_scores_the_held_out_part_if_the_results_cover_no_more(capsys):
    held = find_layout(pets("xml", all=10)).val.read().samples
    results = [
        dict(image_id=s.id, category_name=n, bbox=b, score=1) for s in held for n, b in BOXES
    ]
    write("r.json", json.dumps(results))
    assert printed_json(capsys, "evaluate", "data", "r.json")["bbox_mAP"] == 1


def ultralytics(settings):
    for split, count in ("train", 3), ("val", 2):
        for number in range(count):
            picture(f"data/images/{split}/p{number}.jpg")
            write(f"data/labels/{split}/p{number}.txt", yolo(PETS[: 1 + (split == "train")], True))
    picture("data/images/train/nothing.jpg")
    write("data/data.yaml", f"{settings}\nnames:\n  1: dog\n  0: cat\n")


@pytest.mark.parametrize(
    "settings",
    [
        "path: D:\\work\\pets\ntrain: images/train\nval: images/val\ntest:",
        "train: /content/training/pets/images/train/\nval: [../images/val]\ntest: ../test/images",
        "train: train.txt\nval: val.txt\ndownload: |\n  open('ran', 'w')",
        "download: !!python/object/apply:os.mkdir [ran]",
    ],
)
def test_yolos_settings_file(settings, capsys):
    ultralytics(settings)
    if ".txt" in settings:
        write(
            "data/train.txt",
            "".join(f"./images/train/{n}.jpg\n" for n in ("p0", "p1", "p2", "nothing")),
        )
        write("data/val.txt", "C:\\pets\\images\\val\\p0.jpg\r\n/home/me/images/val/p1.jpg")
    assert counts(capsys) == [(4, 6), (2, 2)] and not Path("ran").exists()
    train = find_layout("data").train
    assert boxes(train) == [[], BOXES, BOXES, BOXES]
    assert train.read().samples[1].objects[0].mask == [[20, 10, 80, 10, 80, 50, 20, 50]]


def test_yolo_validating_on_its_training_folder_holds_some_out(capsys):
    ultralytics("train: images/train\nval: images/train")
    assert [images for images, _ in counts(capsys)] == [3, 1]


def test_yolos_names_stay_text_and_keypoints_are_passed_over():
    pets("txt")
    write("data/data.yaml", "names: [no, 010]\nkpt_shape: [2, 3]")
    write("data/val/p0.txt", "1 0.25 0.3 0.3 0.4 0.1 0.1 2 0.2 0.2 2")
    assert find_layout("data").train.read().classes == ("no", "010")
    assert boxes(find_layout("data").val)[0] == [("010", BOXES[0][1])]


def test_yolo_without_names_or_for_a_classifier_is_not_taken_for_class_folders(classifier):
    ultralytics("")
    assert "detection data" in refusal("train", classifier[0], "--data", "data")
    Path("data/data.yaml").unlink()
    assert "nothing names their classes" in refusal("check-data", "data")


def test_vocs_files_belong_to_the_images_of_their_stems(capsys):
    for number in range(5):
        picture(f"data/photos/day{number % 2}/p{number}.jpg")
        write(f"data/xml/p{number}.xml", voc(size=(0, 0)))
    picture("data/photos/day0/unlabelled.jpg")
    summary = printed_json(capsys, "check-data", "data")
    assert summary["train"]["notes"] == {"images with no label file skipped": 1}
    assert boxes(find_layout("data").train) == [BOXES] * 4
    picture("data/photos/day1/p0.jpg")
    assert "day0/p0.jpg" in refusal("check-data", "data")


@pytest.mark.parametrize("training", ["train", "trainval"])
def test_vocs_devkit(training, capsys):
    home = "data/VOCdevkit/VOC2012"
    for number in range(6):
        picture(f"{home}/JPEGImages/p{number}.jpg")
        picture(f"{home}/SegmentationClass/p{number}.png")
        write(
            f"{home}/Annotations/p{number}.xml", voc(extra=f"<difficult>{number // 4}</difficult>")
        )
    lists = {"train": "p0\np1\np2\n", "trainval": "p0\np1\np2\np3\np4\n"}
    write(f"{home}/ImageSets/Main/{training}.txt", lists[training])
    write(f"{home}/ImageSets/Main/val.txt", "p3\np4\n")
    assert counts(capsys) == [(3, 6), (2, 4)]
    assert [[crowd for *_, crowd in items] for _, items in records()[1]] == [[0, 0], [0, 1]]


def test_labelmes_shapes():
    pets("json")
    shapes = [
        dict(label="dog", points=[[120, 40], [140, 40], [140, 90]], group_id=1),
        dict(label="dog", points=[[160, 40], [180, 90], [160, 90]], group_id=1),
        dict(label="dog", shape_type="circle", points=[[50, 50], [56, 58]]),
        dict(label="nose", shape_type="point", points=[[1, 1]], group_id=1),
        dict(label="lead", shape_type="line", points=[[1, 1], [9, 9]]),
        dict(label="_background_", points=[[1, 1], [9, 9], [1, 9]]),
    ]
    write("data/val/p0.json", labelme(PETS[:1], shapes))
    split = find_layout("data").val.read()
    cat, dog, ball = split.samples[0].objects
    assert (cat.box, dog.box, len(dog.mask)) == (BOXES[0][1], BOXES[1][1], 2)
    assert ball.box == pytest.approx((40, 40, 20, 20))
    assert ball.area == pytest.approx(100 * math.pi, rel=0.03)
    assert split.classes == ("cat", "dog") and split.notes["points and lines skipped"] == 2


def test_two_formats_in_one_folder_are_named():
    pets("xml")
    pets("json")
    assert "both Pascal VOC and LabelMe" in refusal("check-data", "data")


SAVED = {
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
    "upper case": lambda text: text,
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("suffix", WRITERS)
def test_files_saved_in_the_ordinary_ways(suffix, way):
    clean = records(pets(suffix))
    for path in list(Path("data").rglob(f"*.{suffix}")):
        path.write_bytes(SAVED[way](path.read_bytes()))
    for path in list(Path("data").rglob("*.*")) * (way == "upper case"):
        path.rename(path.with_suffix(path.suffix.upper()))
    assert records() == clean


@pytest.mark.parametrize(
    "suffix,text,said",
    [
        ("txt", yolo() + "2 .5 .5 .1 .1", "line 3: its class is 2"),
        ("txt", "\n0 50 30 60 40", "line 2: its values must be from 0 to 1"),
        ("txt", "0 0,5 0,5 0,1 0,1", "line 1: expected numbers"),
        ("txt", yolo() + "1 .5 .5", "line 3: expected a class, then a box"),
        ("txt", "0 .5 .5 .2 .2 .3 .3 2 .4 .4 2", "kpt_shape"),
        ("txt", "0 nan .5 .1 .1", "line 1: its values"),
        ("txt", yolo().encode("utf-16"), "line 1 is not Unicode text in UTF-8"),
        ("xml", voc()[:-30], "line 5"),
        ("xml", voc().replace("120.0", "wide"), "line 5: <object>: its <bndbox> needs a number"),
        ("xml", voc().replace("cat", ""), "line 4: <object>: it has no <name>"),
        ("xml", voc(size=("x", 1)), "line 3: <size>"),
        (
            "xml",
            '<!DOCTYPE a [<!ENTITY e SYSTEM "p0.jpg">]>' + voc([("&e;", (1, 1, 2, 2))]),
            "line 4",
        ),
        ("json", "{\n\n" + labelme()[1:9], "line 4"),
        ("json", labelme(shapes=[dict(label="a")]), 'shapes[2] has no "points"'),
        ("json", labelme(shapes=[dict(label="a", points=[[1, 2], [3]])]), "shapes[2]"),
    ],
)
def test_a_damaged_file_is_named_with_its_line(suffix, text, said):
    write(f"{pets(suffix)}/val/p1.{suffix}", text)
    message = refusal("check-data", "data")
    assert f"val/p1.{suffix}" in message and said in message


@needs_shared
def test_real_exports(capsys):
    with tarfile.open(SHARED / "data/barcodes.tar.gz") as archive:
        archive.extractall(".")
    assert counts(capsys, "barcodes") == [(345, 357), (33, 33), (17, 17)]
    for name, total in ("voc", 164), ("labelme", 165):
        shutil.copytree(SHARED / "data/fruits_nuts", name, ignore=shutil.ignore_patterns("annot*"))
        shutil.copytree(SHARED / "data/fruits_nuts_labels" / name, f"{name}/labels")
        (train, first), (val, second) = counts(capsys, name)
        assert (train, val, first + second) == (14, 4, total)


@pytest.mark.parametrize(
    "photos,masks,labels",
    [("images", "annotations/trimaps", "annotations/xmls"), ("a/images", "a/masks", "a/labels")],
)
def test_labels_go_with_photos_and_not_with_masks_of_their_names(photos, masks, labels):
    for number in range(5):
        picture(f"data/{photos}/p{number}.jpg")
        picture(f"data/{masks}/p{number}.png")
        write(f"data/{labels}/p{number}.xml", voc())
    assert {Path(s.path).suffix for s in find_layout("data").train.read().samples} == {".jpg"}


def test_a_split_word_inside_a_folders_name_makes_no_split():
    assert find_layout(pets("xml", site=5, field_test=5)).val.holdout


@pytest.mark.parametrize("suffix", ["coco", *WRITERS])
def test_stray_files_change_nothing(suffix):
    clean = records(pets(suffix))
    if suffix == "coco":
        picture("data/train/labels.jpg")
    else:
        write("data/val/results.json", "[]")
        write(f"data/train/deleted.{suffix}", WRITERS[suffix]())
    assert records() == clean


def test_every_split_numbers_the_classes_as_training_does():
    data_set("data", "xml", dict(train=[PETS], val=[PETS[1:]]))
    assert find_layout("data").val.read().category_ids(NAMES) == [1, 2]


def test_vocs_lists_tell_frames_of_one_name_apart_by_their_folders(capsys):
    for split, camera, count in ("train", "a", 3), ("val", "b", 2):
        for number in range(count):
            picture(f"data/JPEGImages/{camera}/f{number}.jpg")
            write(f"data/Annotations/{camera}/f{number}.xml", voc())
        write(f"data/ImageSets/Main/{split}.txt", "\n".join(f"{camera}/f{n}" for n in range(count)))
    assert counts(capsys) == [(3, 6), (2, 4)]


def test_yolos_validation_images_need_labels():
    ultralytics("train: images/train\nval: images/val")
    shutil.rmtree("data/labels/val")
    assert "No validation image has a label file" in refusal("check-data", "data")


@pytest.mark.parametrize("folder", ["", "train/"])
def test_results_for_another_split_with_the_same_names_are_refused(folder):
    entry = dict(category_name="cat", bbox=BOXES[0][1], score=1)
    write("r.json", json.dumps([dict(entry, file_name=f"{folder}p{n}.jpg") for n in range(3)]))
    assert "another split" in refusal("evaluate", pets("txt"), "r.json")


def test_results_that_count_yolos_classes_from_1():
    results = [dict(image_id=f"p{n}", category_id=1, bbox=BOXES[0][1], score=1) for n in range(3)]
    write("r.json", json.dumps(results))
    assert "shifted by one" in refusal("evaluate", pets("txt", train=2, val=3), "r.json")


def test_names_that_were_typed_in_two_ways_are_pointed_out(capsys):
    write(f"{pets('xml')}/val/p0.xml", voc().replace("dog", "Dog."))
    mmortho("check-data", "data")
    assert "spelt alike: dog, Dog." in capsys.readouterr().out
