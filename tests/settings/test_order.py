"""What the user sets is what runs."""

import json
import shutil
from functools import reduce
from pathlib import Path

import pytest
import torch
from helpers import BRIEF, coco, mmortho, refusal, scores_of, small_config, write_coco2017
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine.registry import DATASETS

from mmortho.catalog import HEADLINE_CONFIG
from mmortho.cli import arguments, build_parser
from mmortho.data import datasets  # noqa: F401 (registers them)

ADAM = "optim_wrapper = dict(optimizer=dict(_delete_=True, type='AdamW', lr=1e-4))"
OVERRIDES = {
    "optim_wrapper.optimizer.lr": st.floats(1e-5, 1),
    "optim_wrapper.type": st.just("OptimWrapper"),
    "optim_wrapper.clip_grad.max_norm": st.integers(1, 50),
    "auto_scale_lr.enable": st.booleans(),
    "param_scheduler.0.end": st.integers(1, 900),
    "param_scheduler.1.milestones": st.lists(st.integers(1, 9), min_size=1, max_size=2),
    "train_cfg.max_epochs": st.integers(1, 40),
    "train_dataloader.batch_size": st.integers(1, 8),
    "val_dataloader.batch_size": st.integers(1, 8),
    "train_dataloader.dataset.filter_cfg.filter_empty_gt": st.booleans(),
    "train_dataloader.dataset.metainfo.classes": st.permutations(["circle", "square", "triangle"]),
    "train_dataloader.dataset.pipeline.2.scale": st.tuples(st.integers(32, 99), st.just(64)),
    "val_dataloader.dataset.ann_file": st.just("annotations/instances_train2017.json"),
    "val_evaluator.max_dets": st.integers(1, 500),
    "model.roi_head.bbox_head.num_classes": st.integers(3, 9),
    "model.test_cfg.rcnn.max_per_img": st.integers(1, 500),
    "model.backbone.depth": st.sampled_from([50, 101]),
    "model.backbone.init_cfg.checkpoint": st.just("my weights.pth"),
    "default_hooks.checkpoint.save_best": st.none(),
    "randomness.seed": st.integers(0, 99),
    "load_from": st.just("mine.pth"),
    "work_dir": st.just("elsewhere"),
    "compile": st.booleans(),
}
FLAGS = {
    "--epochs": st.integers(1, 30),
    "--batch-size": st.integers(1, 64),
    "--image-size": st.integers(32, 900),
    "--seed": st.integers(0, 99),
    "--work-dir": st.just("run"),
    "--attention": st.sampled_from(["none", "fca", "wavelet"]),
    "--device": st.just("cpu"),
    **dict.fromkeys(["--amp", "--compile", "--auto-scale-lr", "--resume"], st.none()),
}
STARTS = [[], ["--pretrained"], ["--pretrained", "a.pth"], ["--load-from", "b.pth"]]


def setting(cfg, key):
    return reduce(lambda at, s: at[int(s) if s.isdecimal() else s], key.split("."), cfg)


@settings(max_examples=60)
@given(
    config=st.sampled_from([HEADLINE_CONFIG, "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"]),
    overrides=st.fixed_dictionaries({}, optional=OVERRIDES),
    flags=st.fixed_dictionaries({}, optional=FLAGS),
    start=st.sampled_from(STARTS),
)
def test_any_override_is_in_the_config_that_runs(config, overrides, flags, start, shapes):
    from mmortho.engine.runner import config_to_build
    from mmortho.settings import configure

    words = ["train", config, "--data", str(shapes), *start]
    words += [str(word) for pair in flags.items() for word in pair if word is not None]
    for key, value in overrides.items():
        words += ["--cfg-options", f"{key}={value}"]
    options = arguments.options(build_parser().parse_args(words), job="train")
    cfg = config_to_build(configure(options))
    assert {key: setting(cfg, key) for key in overrides} == overrides


@pytest.fixture
def train(here, shapes):
    """Trains briefly, and returns the checkpoint's contents."""

    def train(*options, config=None):
        config = config or small_config(here, "faster")
        mmortho("train", config, "--data", shapes, "--work-dir", "run", *BRIEF, *options)
        return torch.load("run/epoch_1.pth", weights_only=True)

    return train


def first_rate(checkpoint):
    return checkpoint["optimizer"]["param_groups"][0]["initial_lr"]


@pytest.mark.parametrize("key", ["ann_file", "data_root"])
def test_the_metric_scores_the_data_set_that_was_loaded(key, here, shapes, detector):
    shutil.copytree(shapes, "data/coco")
    shutil.copytree(shapes, "other")
    truth = json.loads((shapes / "annotations/instances_val2017.json").read_text())
    for entry in truth["annotations"]:
        entry["bbox"], entry["segmentation"] = [0, 0, 2, 2], [[0, 0, 2, 0, 2, 2]]
    for path in "data/coco/annotations/other.json", "other/annotations/instances_val2017.json":
        Path(path).write_text(json.dumps(truth))
    value = {"ann_file": "annotations/other.json", "data_root": "other"}[key]
    option = f"test_dataloader.dataset.{key}={value}"
    mmortho("test", *detector, "--work-dir", "usual")
    mmortho("test", *detector, "--work-dir", "changed", "--cfg-options", option)
    assert scores_of("usual")["coco/bbox_mAP_50"] > 0 == scores_of("changed")["coco/bbox_mAP_50"]


def test_classes_and_filters_hold_beside_data(train):
    data = "train_dataloader.dataset"
    options = [f"{data}.metainfo.classes=(triangle,)", f"{data}.filter_cfg.filter_empty_gt=True"]
    saved = train("--batch-size", 1, "--cfg-options", *options)
    assert saved["meta"]["dataset_meta"]["classes"] == ("triangle",)
    assert len(saved["state_dict"]["roi_head.bbox_head.fc_cls.bias"]) == 2
    assert 0 < saved["meta"]["iter"] < 8


@pytest.mark.parametrize("kind,data", [("faster", "shapes"), ("classifier", "colours")])
def test_an_explicit_rate_is_used_as_given(kind, data, train, here, request):
    options = ["--data", request.getfixturevalue(data), "--batch-size", 1 + (kind != "faster")]
    options += ["--cfg-options", "optim_wrapper.optimizer.lr=0.003"]
    assert first_rate(train(*options, config=small_config(here, kind))) == 0.003


def test_only_sgds_rate_follows_the_batch(train, here):
    config = small_config(here, "faster")
    config.write_text(config.read_text() + ADAM)
    assert first_rate(train("--batch-size", 1, config=config)) == 1e-4


def test_slurms_tasks_count_only_under_its_launcher(train, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "64")
    assert first_rate(train("--batch-size", 1)) == 0.005


def test_a_dict_in_the_options_gets_the_right_spelling(shapes):
    option = "model.test_cfg=dict(a=1,b=2)"
    message = refusal("train", HEADLINE_CONFIG, "--data", shapes, "--cfg-options", option)
    assert "model.test_cfg.a=1" in message


@pytest.mark.parametrize("order", [("train", "val"), ("val", "train")])
def test_the_classes_do_not_depend_on_which_split_is_built_first(order, tmp_path):
    root = write_coco2017(tmp_path, coco(names=("cat", "dog")), coco(names=("dog", "cat")))
    for split in order:
        data = dict(data_root=str(root), ann_file=f"annotations/instances_{split}2017.json")
        data.update(data_prefix=dict(img=f"{split}2017"), test_mode=split == "val")
        built = DATASETS.build(dict(type="CocoFormatDataset", **data))
        assert built.metainfo["classes"] == ("cat", "dog")


def test_a_fault_of_ours_is_not_blamed_on_the_user(train, monkeypatch):
    monkeypatch.setattr("mmortho.engine.runner.HistoryHook", None)
    with pytest.raises(TypeError, match="not callable"):
        train()


def test_what_follows_from_a_setting_follows_its_override(shapes):
    from mmortho.settings import Options, configure

    overrides = {
        "val_evaluator.metric": "bbox",
        "val_dataloader.dataset.pipeline.1.scale": (99, 99),
    }
    options = dict(job="train", data=str(shapes), image_size=64, overrides=overrides)
    run = configure(Options("mask_rcnn_fcanet50_fpn_1x_coco", **options))
    assert (run.cfg.default_hooks.checkpoint.save_best, run.image_size) == ("coco/bbox_mAP", None)
