"""Long checks. Run them with `pytest -m slow`."""

import random
import subprocess
import sys
import time

import pytest
from helpers import (
    SHARED,
    assert_same_weights,
    mmortho,
    needs_shared,
    scores_of,
    small_config,
)

from mmortho.catalog import HEADLINE_CONFIG
from mmortho.weights.latest import latest_checkpoint

pytestmark = pytest.mark.slow
FEWER_BOXES = ["--cfg-options", "model.train_cfg.rcnn.sampler.num=128"]


def scores_of_best(run):
    mmortho("test", next(run.glob("best_*.pth")), "--work-dir", run / "test")
    return scores_of(run / "test")


def test_the_demo_learns(tmp_path):
    mmortho("demo", "--work-dir", tmp_path)
    assert scores_of_best(tmp_path)["coco/bbox_mAP_50"] >= 0.5
    assert len(list(tmp_path.glob("predictions/*.jpg"))) == 24


@needs_shared
def test_faster_rcnn_learns_blood_cells(tmp_path):
    run = ["--work-dir", tmp_path, "--epochs", 3, "--image-size", 320, "--seed", 0, *FEWER_BOXES]
    mmortho("train", HEADLINE_CONFIG, "--data", SHARED / "data/bccd", *run)
    scores = scores_of_best(tmp_path)
    assert scores["coco/bbox_mAP_50"] >= 0.8 and scores["coco/bbox_mAP"] >= 0.45


@needs_shared
def test_mask_rcnn_learns_fruit(tmp_path):
    run = ["--work-dir", tmp_path, "--epochs", 20, "--image-size", 320, "--seed", 0, "--amp"]
    data = ["--data", SHARED / "data/fruits_nuts"]
    mmortho("train", "mask_rcnn_orthonet_mod50_fpn_1x_coco", *data, *run, *FEWER_BOXES)
    assert scores_of_best(tmp_path)["coco/segm_mAP_50"] >= 0.7


def test_twenty_kills_end_on_the_unbroken_runs_weights(tmp_path, shapes):
    command = ["train", small_config(tmp_path, "faster"), "--data", shapes, "--seed", 0, "--resume"]
    command += ["--epochs", 60, "--image-size", 64, "--cfg-options", "train_cfg.val_interval=5"]
    command += ["default_hooks.checkpoint.max_keep_ckpts=1", "--work-dir"]
    run, rng, during_a_save = tmp_path / "killed", random.Random(0), 0
    for attempt in range(20):
        had = latest_checkpoint(run)
        for leftover in run.glob(".*.pth.partial"):
            leftover.unlink()
        words = [sys.executable, "-m", "mmortho", *map(str, command), str(run)]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
            start = []
            for line in process.stdout:
                start.append(line)
                if "Epoch(train)" in line:
                    break
            assert not had or f"Resumed {had}" in "".join(start)
            time.sleep(rng.uniform(0, 0.4))
            while attempt % 2 and process.poll() is None and not any(run.glob(".*.pth.partial")):
                time.sleep(0.001)
            assert process.poll() is None
            process.kill()
        during_a_save += any(run.glob(".*.pth.partial"))
    print(f"{during_a_save} of 20 kills came during a save")
    assert during_a_save >= 5
    for folder in (run, tmp_path / "whole"):
        mmortho(*command, folder)
    assert_same_weights(run / "epoch_60.pth", tmp_path / "whole/epoch_60.pth")
    assert list(run.glob("best_*.pth"))
