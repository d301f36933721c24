import json

import numpy as np
import pytest
from helpers import SHARED, coco, needs_shared, write_coco
from pycocotools import mask as rle

from mmortho import UserError
from mmortho.data import label_files
from mmortho.data.formats.coco import read_coco

PAINTED = {"size": [48, 64], "counts": [48 * 4 + 5, 30, 48 * 64 - 48 * 4 - 35]}


@pytest.fixture
def read(tmp_path):
    return lambda document: read_coco(write_coco(tmp_path / "a.json", document))


def objects(split):
    return [sample.objects for sample in split.samples]


def changed(**fields):
    document = coco()
    document["annotations"][0].update(fields)
    return document


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("indent,newline", [(None, "\n"), (2, "\r\n"), ("\t", "\n")])
def test_ordinary_ways_of_saving(encoding, indent, newline, tmp_path, read):
    document = coco(names=("кошка", "犬 é"))
    text = json.dumps(document, indent=indent, ensure_ascii=False).replace("\n", newline)
    (tmp_path / "my data.json").write_bytes(text.encode(encoding))
    split = read_coco(tmp_path / "my data.json")
    assert split.classes == ("кошка", "犬 é") and objects(split) == objects(read(document))


def test_ids_may_repeat_be_strings_or_start_at_zero(read):
    document = coco()
    for image in document["images"]:
        image["id"] = f"img-{image['id']}"
    for category in document["categories"]:
        category["id"] -= 1
    for entry in document["annotations"]:
        entry.update(
            id=0, image_id=f"img-{entry['image_id']}", category_id=str(entry["category_id"] - 1)
        )
    assert objects(read(document)) == objects(read(coco()))
    assert read(document).classes == ("cat", "dog")


def test_classes_follow_their_ids(read):
    document = coco(names=("a", "b"))
    document["categories"] = [{"id": 10, "name": "c"}, *document["categories"][::-1]]
    assert read(document).classes == ("a", "b", "c")


def test_missing_fields_are_filled_in(read):
    document = coco()
    del document["info"]
    for entry in document["annotations"]:
        del entry["area"], entry["iscrowd"], entry["id"]
    document["annotations"][0]["area"] = 0
    assert objects(read(document)) == objects(read(coco()))
    assert read(document).notes == {"areas filled in": 4}
    item = (
        read(changed(bbox=[], area=None, segmentation=[[4, 5, 24, 5, 24, 35]]))
        .samples[0]
        .objects[0]
    )
    assert item.box == (4, 5, 20, 30) and item.area == pytest.approx(300, abs=5)


@pytest.mark.parametrize("root_name", ["animals", "dog"])
def test_roboflows_root_category_is_dropped(root_name, read):
    document = coco()
    for category in document["categories"]:
        category["supercategory"] = root_name
    document["categories"].append({"id": 0, "name": root_name, "supercategory": "none"})
    split = read(document)
    assert split.classes == ("cat", "dog") and split.category_ids(split.classes) == [1, 2]
    document["annotations"][0]["category_id"] = 0
    assert read(document).classes[0] == root_name


@needs_shared
def test_a_real_roboflow_export():
    split = read_coco(SHARED / "data/tomato/train/_annotations.coco.json")
    assert split.classes == ("leaf", "tomato-gX5L") and sum(map(len, objects(split))) == 450


def test_cvats_masks_are_objects_but_cocos_crowds_are_not(read):
    def crowds(document):
        return [item.crowd for item in read(document).samples[0].objects]

    assert crowds(changed(iscrowd=1, segmentation=PAINTED)) == [True, False]
    mixed = changed(iscrowd=1, segmentation=PAINTED, attributes={"occluded": False})
    assert crowds(mixed) == [False, False]
    for entry in (painted := coco())["annotations"]:
        entry.update(iscrowd=1, segmentation=PAINTED)
    assert crowds(painted) == [False, False]
    assert np.argwhere(rle.decode(read(painted).samples[0].objects[0].mask))[0].tolist() == [5, 4]


@pytest.mark.parametrize(
    "box,mended,note",
    [
        ([4, 5, 0, 30], None, "zero-size boxes dropped"),
        ([70, 5, 9, 9], None, "zero-size boxes dropped"),
        ([-6, 40, 20, 30], (0, 40, 14, 8), "boxes clipped to the image"),
        ([24, 35, -20, -30], (4, 5, 20, 30), "boxes drawn backwards turned round"),
        (["4", "5", "20", "30.0"], (4, 5, 20, 30), None),
        ([44, 5, 20.01, 30], (44, 5, 20.01, 30), None),
    ],
)
def test_boxes(box, mended, note, read):
    split = read(changed(bbox=box))
    assert [item.box for item in split.samples[0].objects[:-1]] == ([mended] if mended else [])
    assert split.notes == ({note: 1} if note else {})


@pytest.mark.parametrize(
    "document,named",
    [
        (changed(bbox=[1, 2, 3]), r"annotations\[0\]: bbox must be"),
        (changed(bbox=[1, 2, 3, float("nan")]), "finite"),
        (changed(category_id=9), "category_id 9"),
        (changed(iscrowd="no"), "iscrowd"),
        (changed(segmentation=[[1, 2, 3]]), "x, y pairs"),
        (changed(segmentation={"size": [48, 64], "counts": [1, 2]}), "do not add up"),
        (changed(segmentation={"size": [64, 48], "counts": "0"}), "its image is 64x48"),
        ({**coco(), "annotations": [{"image_id": 1}]}, 'has no "category_id"'),
        ({**coco(), "annotations": [dict(image_id=1, category_id=1, bbox=[0.1] * 4)]}, "in pixels"),
        ({**coco(), "images": [{"id": 1, "file_name": n} for n in "ab"]}, "names both a and b"),
        ({"images": []}, 'no list of "categories"'),
    ],
)
def test_faults_say_where_they_are(document, named, read):
    with pytest.raises(UserError, match=named):
        read(document)


@pytest.mark.parametrize(
    "content,named",
    [
        (json.dumps(coco()).encode()[:-9], "truncated"),
        (b"", "truncated"),
        (b"[" * 10**6, "nested too deeply"),
        ('{"a": "é"}'.encode("cp1252"), "Save it as UTF-8"),
        (b"[]", "not a COCO file"),
    ],
    ids=range(5),
)
def test_unreadable_files(content, named, tmp_path):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(UserError, match=named):
        read_coco(tmp_path / "a.json")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a.json", "wb") as file:
        file.truncate(label_files.MAX_BYTES + 1)
    with pytest.raises(UserError, match="limit of 4 GiB"):
        read_coco(tmp_path / "a.json")
