"""The recipes for the user's own data pick an image size and a length from that data."""

import pytest
from helpers import coco, write_coco

from mmortho.settings import Options, configure
from mmortho.settings.image_size import input_size

DETECTOR = "faster_rcnn_orthonet_mod50_fpn_custom"


def picked(config, data, **options):
    run = configure(Options(config, job="train", data=str(data), **options))
    return input_size(run.cfg)[1], run.cfg.train_cfg.max_epochs, run


@pytest.mark.parametrize(
    "image,side,size",
    [(1600, 60, 640), (1600, 900, 320), (1600, 8, 1024), (500, 8, 512), (64, 8, 320)],
)
def test_small_objects_get_large_images_up_to_the_photos_own(image, side, size, tmp_path):
    document = coco(5)
    for entry in document["images"]:
        entry.update(width=image, height=side + 8)
    for entry in document["annotations"]:
        entry["bbox"] = [1, 1, side, side]
    write_coco(tmp_path / "labels.json", document, tmp_path)
    assert picked(DETECTOR, tmp_path)[0] == size


@pytest.mark.parametrize("images,epochs", [(5, 100), (125, 30), (500, 12)])
def test_fewer_images_get_more_epochs_and_the_cosine_spans_them(images, epochs, tmp_path):
    write_coco(tmp_path / "labels.json", coco(images), tmp_path)
    _, length, run = picked(DETECTOR, tmp_path)
    assert length == epochs == pytest.approx(run.cfg.param_scheduler[1].end)
    assert f"Picked for this data: --image-size 320 --epochs {epochs}" in run.notes


def test_flags_and_overrides_win(shapes):
    assert picked(DETECTOR, shapes, image_size=96, epochs=3)[:2] == (96, 3)
    _, length, run = picked(DETECTOR, shapes, overrides={"train_cfg.max_epochs": 7})
    assert length == 7 == pytest.approx(run.cfg.param_scheduler[1].end)


def test_a_classifier_enlarges_small_images_and_starts_from_imagenet(colours):
    size, epochs, run = picked("orthonet_mod50_custom", colours)
    assert (size, epochs, run.cfg.train_cfg.val_interval) == (128, 30, 5)
    assert run.cfg.model.backbone.init_cfg.checkpoint == "hf://timm/resnet50.tv_in1k"
