"""Each family of MMDetection's zoo, through our commands. ``-m slow`` runs them all."""

import shlex
import shutil
from pathlib import Path

import pytest
from helpers import mmortho, printed_json, refusal, results_in

from mmortho.data.shapes import draw_shapes

LINES = Path(__file__).with_name("families.txt").read_text().splitlines()
FAMILIES = [line.partition(" ")[::2] for line in LINES if not line.startswith("#")]
UNLIKE = ("atss", "deformable_detr", "cascade_rcnn", "solov2")
LIGHT = [
    "model.backbone.init_cfg=None",
    "train_dataloader.num_workers=0",
    "val_dataloader.num_workers=0",
    "default_hooks.checkpoint.save_optimizer=False",
]


def cases():
    for config, missing in FAMILIES:
        family = config.partition("/")[0]
        marks = [] if family in UNLIKE else [pytest.mark.slow]
        yield pytest.param(config, missing, id=family, marks=marks)


@pytest.fixture
def data(here):
    draw_shapes(here / "data", train=2, val=1, side=128)
    yield "data"
    shutil.rmtree("run", ignore_errors=True)  # Together they would fill 20 GB.


@pytest.mark.parametrize("config,missing", cases())
def test_it_trains_predicts_and_is_counted(config, missing, data, capsys):
    train = ["train", f"mmdet::{config}", "--attention", "ortho-mod", "--data", data]
    train += ["--work-dir", "run", "--epochs", 1, "--image-size", 128, "--batch-size", 2]
    train += ["--seed", 0, "--cfg-options", *LIGHT]
    if missing:
        assert missing in refusal(*train)
        return
    mmortho(*train)
    advice = capsys.readouterr().out.splitlines()[-1]
    _, _, command, checkpoint, _ = shlex.split(advice)
    assert command == "predict" and Path(checkpoint).name.startswith("best_")
    alone = shutil.move(checkpoint, "run/alone.pth")
    for config_file in Path("run").glob("*.py"):
        config_file.unlink()

    mmortho("predict", alone, "data/val2017", "--out", "found")
    assert {r["category_name"] for r in results_in("found")} <= {"circle", "square", "triangle"}
    assert Path("found/0001.png.jpg").exists()
    counts = printed_json(capsys, "info", alone)
    assert counts["parts"]["attention"]["parameters"] == 157_184
    assert counts["flops"] > counts["parts"]["backbone"]["flops"] > 0
