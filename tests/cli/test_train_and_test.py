import json
import pickle

import pytest
import torch
from helpers import (
    BRIEF,
    ROOT,
    SHARED,
    coco,
    configured,
    fresh_process,
    mmortho,
    needs_shared,
    refusal,
    scores_of,
    small_config,
    weights_of,
    write_coco,
    write_coco2017,
)
from mmengine import Config
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmortho import config_path
from mmortho.catalog import HEADLINE_CONFIG
from mmortho.weights import read_checkpoint


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_test_gives_the_numbers_of_pycocotools(detector, shapes):
    fresh_process(
        ROOT / "tools/test.py", *detector, "--data", shapes, "--work-dir", "w", "--out", "r.json"
    )
    truth, scores = COCO(shapes / "annotations/instances_val2017.json"), scores_of("w")
    for kind in ("bbox", "segm"):
        with open("r.json") as file:
            results = [
                {k: v for k, v in r.items() if k != "bbox" or kind == "bbox"}
                for r in json.load(file)
            ]
        evaluator = COCOeval(truth, truth.loadRes(results), kind)
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        assert evaluator.stats[1] > 0
        assert [v for k, v in scores.items() if kind in k] == pytest.approx(
            list(evaluator.stats), abs=1e-12
        )
    # The image size and the classes came from the checkpoint.
    best = read_checkpoint(detector[1]).contents["message_hub"]["runtime_info"]["best_score"]
    assert scores["coco/segm_mAP"] == pytest.approx(best, abs=1e-6)


def test_the_other_test_options(detector, classifier, shapes, colours, tmp_path):
    mmortho("test", detector[1], "--data", shapes, "--out", "r.pkl", "--show-dir", "seen", "--amp")
    assert (
        len(pickle.loads((tmp_path / "r.pkl").read_bytes()))
        == len(list(tmp_path.glob("seen/*.jpg")))
        == 5
    )
    mmortho("test", classifier[1], "--data", colours, "--show-dir", "cls")
    assert len(list(tmp_path.glob("cls/*/*.jpg"))) == 6
    mmortho("test", classifier[1], "--data", colours, "--work-dir", "c", "--tta")
    assert scores_of("c")["accuracy/top1"] == 100 and "accuracy/top5" not in scores_of("c")


def test_a_classifier_starts_a_detector_which_trains(classifier, shapes, tmp_path, capsys):
    settings = ["model.backbone.wavelet_stages=[2]", "model.backbone.frozen_stages=1"]
    config = small_config(tmp_path, "faster")
    options = ["--data", shapes, "--work-dir", "w", "--cfg-options", *settings]
    mmortho("train", config, *BRIEF, "--amp", "--pretrained", classifier[1], *options)
    ending = capsys.readouterr().out.splitlines()[-4:]
    assert [line.split()[0] for line in ending] == ["Best", "Checkpoint:", "Curves:", "Next:"]
    start, end = weights_of(classifier[1]), weights_of("w/epoch_1.pth")
    for key, kept in (
        ("layer1.0.attn.fc2.weight", True),
        ("layer4.0.attn.filters", True),
        ("layer4.0.conv1.weight", False),
    ):
        assert torch.equal(start[f"backbone.{key}"], end[f"backbone.{key}"]) == kept
    mmortho("test", config, "w/epoch_1.pth", *options, "--tta")
    assert "coco/bbox_mAP" in scores_of("w")


def test_fine_tuning_a_detector_on_other_classes(detector, tmp_path):
    data = write_coco2017(tmp_path / "pets")
    options = ["--cfg-options", f"load_from={detector[1]}", "optim_wrapper.optimizer.lr=0"]
    mmortho(
        "train",
        small_config(tmp_path, "faster"),
        "--data",
        data,
        "--work-dir",
        "w",
        *BRIEF,
        *options,
    )
    start, end = weights_of(detector[1]), weights_of("w/epoch_1.pth")
    assert torch.equal(start["rpn_head.rpn_cls.weight"], end["rpn_head.rpn_cls.weight"])
    assert len(end["roi_head.bbox_head.fc_cls.bias"]) == 3


def test_class_names_stay_text_in_the_config_and_the_checkpoint(tmp_path):
    names = ("{{$HOME:x}} 'é\\", "{{fileDirname}}{{_base_.x}}")
    data = write_coco2017(
        tmp_path / "{{fileDirname}} it's", coco(names=names), coco(names=names[::-1])
    )
    mmortho("train", small_config(tmp_path, "faster"), "--data", data, "--work-dir", "w", *BRIEF)
    assert Config.fromfile("w/small_faster.py").val_dataloader.dataset.metainfo.classes == names
    assert read_checkpoint("w/epoch_1.pth").classes == names
    mmortho("test", "w/epoch_1.pth", "--work-dir", "w")
    assert "coco/bbox_mAP" in scores_of("w")


def test_cvat_masks_are_learnt_from_a_single_file(tmp_path, capsys):
    document = coco(5)
    for entry in document["annotations"]:
        start = 48 * entry["bbox"][0]
        entry.update(
            iscrowd=1,
            segmentation={"size": [48, 64], "counts": [start, 960, 48 * 64 - 960 - start]},
        )
    write_coco(tmp_path / "d/annotations/instances_default.json", document, tmp_path / "d/images")
    mmortho("train", small_config(tmp_path, "mask"), "--data", "d", "--work-dir", "w", *BRIEF)
    logged = [json.loads(line) for line in next(tmp_path.glob("w/*/vis_data/scalars.json")).open()]
    assert logged[0]["loss_mask"] > 0.1 and logged[-1]["coco/segm_mAP"] >= 0
    # What we write into the data's folder must not confuse the next reading of it.
    mmortho("predict", "w/epoch_1.pth", "d/images", "--out", "d/predictions")
    mmortho("test", "w/epoch_1.pth", "--data", "d", "--out", "d/test_results.json")
    capsys.readouterr()
    mmortho("test", "w/epoch_1.pth", "--data", "d")
    assert "--all-images" in capsys.readouterr().out


def test_dense_scenes_raise_the_detection_limits(tmp_path):
    document = coco(2, ["cell"] * 150)
    for entry in document["annotations"]:
        entry["bbox"] = [entry["category_id"] % 50, entry["category_id"] // 5, 8, 8]
    data = write_coco2017(tmp_path / "d", document, document)
    mmortho("train", small_config(tmp_path, "faster"), "--data", data, "--work-dir", "w", *BRIEF)
    cfg = Config.fromfile("w/small_faster.py")
    assert cfg.model.test_cfg.rcnn.max_per_img == cfg.val_evaluator.max_dets == 300
    named = configured("small_faster.py", checkpoint=read_checkpoint("w/epoch_1.pth"))
    assert named.model.test_cfg.rcnn.max_per_img == 300


def test_a_last_batch_of_one_image_is_left_out(tmp_path, colours):
    run = ["--data", colours, "--work-dir", "w", "--epochs", 1, "--image-size", 32]
    mmortho("train", small_config(tmp_path, "classifier"), *run, "--batch-size", 23)
    assert read_checkpoint("w/epoch_1.pth").meta["iter"] == 1


def test_a_stock_config_gets_our_data_and_runner(tmp_path, shapes):
    (tmp_path / "retina.py").write_text(
        "_base_ = 'mmdet::retinanet/retinanet_r18_fpn_1x_coco.py'\n"
        "model = dict(backbone=dict(_delete_=True, type='mmortho.FcaNet', depth=18),"
        " bbox_head=dict(stacked_convs=1))"
    )
    mmortho("train", "retina.py", "--data", shapes, "--work-dir", "w", *BRIEF)
    assert len(weights_of("w/epoch_1.pth")["bbox_head.retina_cls.bias"]) == 3 * 9


def test_compile_covers_only_the_backbone_and_neck(tmp_path, shapes, monkeypatch):
    compiled = []
    monkeypatch.setattr("mmortho.speed.compilation.missing_compiler", lambda _: None)
    monkeypatch.setattr(torch, "compile", lambda f: compiled.append(type(f.__self__).__name__) or f)
    mmortho("train", small_config(tmp_path, "faster"), "--data", shapes, *BRIEF, "--compile")
    assert compiled == ["OrthoNet", "FPN"]


@needs_shared
@pytest.mark.parametrize(
    "data,kind", [("tomato", "faster"), ("fruits_nuts", "mask"), ("coco_mini", "mask")]
)
def test_real_exports_train_and_score(data, kind, tmp_path):
    mmortho(
        "train",
        small_config(tmp_path, kind),
        "--data",
        SHARED / "data" / data,
        "--work-dir",
        "w",
        *BRIEF,
    )
    assert (
        read_checkpoint("w/epoch_1.pth").contents["message_hub"]["runtime_info"]["best_score"] >= 0
    )


def test_mistakes_get_one_message_before_the_first_step(
    tmp_path, shapes, colours, detector, classifier
):
    faster, mask = (small_config(tmp_path, kind) for kind in ("faster", "mask"))
    boxes = write_coco2017(tmp_path / "boxes")
    holed = write_coco2017(tmp_path / "holed")
    (holed / "val2017/2.jpg").unlink()
    (tmp_path / "broken.py").write_text("model = dict(")
    train = ["train", faster, "--data", shapes]
    for arguments, named in [
        (["train", config_path(HEADLINE_CONFIG)], "train2017.zip"),
        (["train", "orthonet50_in1k"], "--data DIR"),
        (["train", "faster_rcnn_orthonet50"], "Did you mean faster_rcnn_orthonet50_fpn_1x_coco"),
        (["train", "broken.py"], "SyntaxError"),
        (["train", mask, "--data", boxes], "Faster R-CNN"),
        (["train", faster, "--data", holed], "2.jpg: not found"),
        (["train", faster, "--data", colours], "no COCO-format annotation file"),
        (["train", classifier[0], "--data", shapes], "detection data"),
        ([*train, "--cfg-options", "model.backbone.depth=51"], "got 51"),
        ([*train, "--cfg-options", "model.backbone.dept=50"], "dept"),
        ([*train, "--cfg-options", "optim_wrapper.optimizer.type=SDG"], "SDG"),
        ([*train, "--cfg-options", "optim_wraper.optimizer.lr=1"], "mean optim_wrapper?"),
        ([*train, "--cfg-options", "optimizer.lr=1"], "mean optim_wrapper.optimizer?"),
        ([*train, "--cfg-options", "model.test_cfg.rcnn.max_per_image=1"], "rcnn.max_per_img?"),
        ([*train, "--cfg-options", "model.test_cfg.score_thr=0.9"], "test_cfg.rcnn.score_thr?"),
        (["test", detector[1], "--cfg-options", "test_cfg.score_thr=0.5"], "score_thr"),
        (["test", detector[1], shapes], "--data"),
        (["test", detector[1].parent], "epoch_25.pth"),
        (["predict", detector[1], shapes, "--score-thr", 50], "from 0 to 1"),
        (["demo", "--work-dir", detector[1].parent], "another --work-dir"),
        ([*train, "--cfg-options", "lr"], "KEY=VALUE"),
        ([*train, "--pretrained", classifier[1]], "does not fit"),
        ([*train, "--resume", "absent.pth"], "no checkpoint file"),
        (["train", mask, "--data", shapes, "--resume", detector[1]], "no optimiser state"),
        (["test", faster, detector[1], "--data", shapes], "the model has no roi_head.mask_head"),
        (["test", *detector, "--data", SHARED / "absent"], "no folder"),
        (["test", classifier[1], "--data", shapes / "train2017"], "folder"),
        (["test", *detector, "--data", shapes, "--out", "r.txt"], "--out must end"),
    ]:
        assert named in refusal(*arguments)
    assert not list(tmp_path.rglob("*.pth"))
