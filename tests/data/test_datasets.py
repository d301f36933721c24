import pytest
from helpers import coco, write_coco2017, write_image
from mmengine.registry import DATASETS, DefaultScope
from PIL import Image

from mmortho import UserError


def build(root, split, **options):
    files = dict(
        ann_file=f"annotations/instances_{split}2017.json", data_prefix=dict(img=f"{split}2017")
    )
    cfg = dict(type="mmortho.CocoFormatDataset", data_root=str(root), test_mode=split == "val")
    with DefaultScope.overwrite_default_scope("mmdet"):
        return DATASETS.build({**cfg, **files, **options})


def test_classes_match_by_name_in_a_users_own_config(tmp_path):
    write_coco2017(tmp_path, coco(names=("cat", "dog")), coco(names=("dog", "cat")))
    for split, labels in ("val", [1, 0]), ("train", [0, 1]), ("val", [1, 0]):
        assert build(tmp_path, split).get_cat_ids(0) == labels
    assert build(tmp_path, "val", metainfo=dict(classes="cat")).get_cat_ids(0) == [0]
    with pytest.raises(UserError, match="are not those of"):
        build(tmp_path, "val", metainfo=dict(classes=["emu"]))


def test_it_gives_what_mmdets_data_set_gives(shapes):
    options = dict(metainfo=dict(classes=("circle", "square", "triangle")))
    ours, theirs = (
        build(shapes, "train", **options),
        build(shapes, "train", type="CocoDataset", **options),
    )
    assert len(ours) == len(theirs) == 8
    for index in range(8):
        item = ours.get_data_info(index)
        assert item == {key: theirs.get_data_info(index)[key] for key in item}


def test_empty_images_are_kept_unless_filtered(tmp_path):
    document = coco()
    del document["annotations"][2:]
    write_coco2017(tmp_path, document)
    assert len(build(tmp_path, "train")) == 2
    assert len(build(tmp_path, "train", filter_cfg=dict(filter_empty_gt=True))) == 1


def test_the_pipeline_turns_images_and_their_labels_upright(tmp_path):
    write_coco2017(tmp_path)
    exif = Image.Exif()
    exif[0x0112] = 8
    write_image(tmp_path / "train2017/1.jpg", (64, 48), exif=exif)
    write_image(tmp_path / "train2017/2.jpg", (48, 64), exif=exif)
    dataset = build(tmp_path, "train", pipeline=[dict(type="LoadImageFromFile", backend_args=None)])
    assert [dataset[index]["img"].shape for index in (0, 1)] == [(64, 48, 3), (48, 64, 3)]
    boxes = [dataset[index]["instances"][0]["bbox"] for index in (0, 1, 0)]
    assert boxes == [[5, 40, 35, 60], [4, 5, 24, 35], [5, 40, 35, 60]]


def test_class_folders_match_by_name(tmp_path):
    for name in ("train/cat", "train/dog", "val/dog"):
        write_image(tmp_path / name / "1.jpg")
    cfg = dict(type="mmortho.ClassFolderDataset", data_root=str(tmp_path))
    assert DATASETS.build(dict(cfg, data_prefix="val", test_mode=True)).get_cat_ids(0) == [1]
