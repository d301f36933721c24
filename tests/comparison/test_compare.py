"""Each run is a process that imports torch, so these tests share few runs."""

import json
import re
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch
from helpers import (
    BRIEF,
    ROOT,
    assert_same_weights,
    coco,
    contents_of,
    mmortho,
    refusal,
    saved,
    small_config,
    weights_of,
    write_coco,
    write_coco2017,
)

from mmortho.comparison import pool, worker
from mmortho.comparison.comparing import _unfair_starts
from mmortho.comparison.conditions import changes, conditions_of
from mmortho.comparison.trials import configure_variants
from mmortho.files import claim
from mmortho.settings import Options

pytestmark = pytest.mark.usefixtures("here")


def rows(folder):
    return json.loads(Path(folder, "compare.json").read_text())


@pytest.fixture
def in_this_process(monkeypatch):
    def run_trials(trials, devices, say):
        for trial in trials:
            if not trial.result():
                worker._train(trial)
        return {}

    monkeypatch.setattr("mmortho.comparison.comparing.run_trials", run_trials)
    monkeypatch.setattr("mmortho.comparison.costs._SECONDS_FOR_EACH", 0)


@pytest.mark.slow
def test_a_killed_comparison_resumes_to_the_table_of_an_unbroken_one(
    colours, here, in_this_process
):
    layer = re.search(
        r"^# my_attention.py\n(.*?)^```", (ROOT / "docs/zoo.md").read_text(), re.S | re.M
    )
    Path("compared_layers.py").write_text(layer[1].replace("MyAttention", "Compared"))
    command = ["compare", small_config(here, "classifier"), "--data", colours, "--epochs", 8]
    command += ["--image-size", 32, "--batch-size", 4, "--attention", "none", "Compared"]
    command += ["--seeds", 1, "--cfg-options", "custom_imports.imports=compared_layers"]
    command += ["optim_wrapper.optimizer.lr=0.002"]
    mmortho(*command, "--work-dir", "unbroken")

    line = ["-m", "mmortho", *map(str, command), "--work-dir", "killed"]
    with subprocess.Popen([sys.executable, *line], stdout=subprocess.DEVNULL) as process:
        while not Path("killed/Compared_seed0/last_checkpoint").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    time.sleep(1)  # Its run ends with it.
    finished = contents_of("killed/none_seed0")
    assert not Path("killed/Compared_seed0/epoch_8.pth").exists()
    mmortho(*command, "--work-dir", "killed")
    assert contents_of("killed/none_seed0") == finished

    for variant in "none", "Compared":
        assert_same_weights(*(f"{d}/{variant}_seed0/epoch_8.pth" for d in ("unbroken", "killed")))
        resumed, unbroken = rows("killed")[variant], rows("unbroken")[variant]
        assert resumed.pop("latency_ms") > 0 and unbroken.pop("latency_ms") > 0
        assert resumed == unbroken and resumed["interval"] is None
    assert rows("killed")["Compared"]["parameters"] - rows("killed")["none"]["parameters"] == 480


def test_a_failed_run_is_reported(colours, here):
    Path("faulty_layers.py").write_text(
        "from mmengine.registry import MODELS\nfrom torch import nn\n"
        "@MODELS.register_module()\nclass Faulty(nn.Identity):\n"
        "    def forward(self, x): raise RuntimeError('a slip of the pen')"
    )
    command = ["compare", small_config(here, "classifier"), "--data", colours, "--work-dir", "w"]
    command += ["--attention", "Faulty", "--seeds", 1]
    message = refusal(*command, "--cfg-options", "custom_imports.imports=faulty_layers")
    assert "1 of 1 runs failed" in message and rows("w")["Faulty"]["scores"] == [None]
    assert "Faulty, seed 0 FAILED: RuntimeError: a slip" in Path("w/compare.md").read_text()
    assert 'faulty_layers.py", line 5' in Path("w/Faulty_seed0/error.txt").read_text()


@pytest.mark.parametrize(
    "exact",
    [
        "none gsop ortho-mod",
        pytest.param("none se eca cbam gc ortho fca wavenet", marks=pytest.mark.slow),
    ],
)
def test_without_learning_every_exact_variant_gets_the_same_score(
    exact, shapes, here, in_this_process
):
    config = small_config(here, "faster")
    command = [config, "--data", shapes, "--image-size", 96]
    learning = ["--epochs", 3, "--cfg-options", "train_cfg.val_interval=3"]
    mmortho("train", *command, "--attention", "none", "--work-dir", "start", "--seed", 9, *learning)
    exact = exact.split()
    command += ["--pretrained", "start/epoch_3.pth", "--attention", *exact, "--seeds", 1]
    command += ["--epochs", 1, "--work-dir", "w", "--cfg-options", "optim_wrapper.optimizer.lr=0"]
    mmortho("compare", *command, "model.backbone.norm_eval=True")

    def val_loss(variant):
        history = torch.load(f"w/{variant}_seed0/epoch_1.pth")["message_hub"]["runtime_info"][
            "history"
        ]
        return history["train_loss"][-1][1], history["val_loss"][-1][1]

    baseline = rows("w")["none"]["scores"]
    assert baseline[0] > 0
    for variant in exact:
        assert rows("w")[variant]["scores"] == pytest.approx(baseline, rel=1e-6)
        assert val_loss(variant) == pytest.approx(val_loss("none"), rel=1e-4)


def test_one_seed_gives_every_variant_the_same_weights_from_scratch(colours, here, in_this_process):
    command = ["compare", "resnet20_cifar10", "--data", colours, "--work-dir", "w", "--epochs", 1]
    command += ["--seeds", 2, "--attention", "none", "ortho", "wavelet", "--cfg-options"]
    command += ["train_dataloader.num_workers=0", "val_dataloader.num_workers=0"]
    mmortho(*command, "optim_wrapper.optimizer.lr=0")
    start = {path.parent.name: weights_of(path) for path in Path("w").glob("*/epoch_1.pth")}
    shared = [key for key in start["none_seed0"] if key.endswith(("weight", "bias"))]
    for name in "ortho_seed0", "wavelet_seed0":
        assert all(start[name][key].equal(start["none_seed0"][key]) for key in shared)
        # The first norm has seen the same images, augmented alike.
        key = "backbone.bn1.running_var"
        assert start[name][key].equal(start["none_seed0"][key])
    for key in "head.fc.weight", "backbone.layer1.0.attn.filters", "backbone.bn1.running_var":
        assert not start["ortho_seed0"][key].equal(start["ortho_seed1"][key])
    banks = [start["ortho_seed0"][f"backbone.layer1.{n}.attn.filters"] for n in (0, 1)]
    assert not banks[0].equal(banks[1])


def test_a_folder_takes_more_seeds_but_no_other_settings(colours, here, in_this_process):
    shutil.copytree(colours, "data")
    command = ["compare", small_config(here, "classifier"), "--work-dir", "w", "--image-size", 32]
    command += ["--attention", "none", "--epochs", 1, "--data", "data"]
    mmortho(*command, "--seeds", 1)
    first = contents_of("w/none_seed0")
    Path("data").rename("moved")
    command[-1] = "moved"
    mmortho(*command, "--seeds", 2, "--cfg-options", "default_hooks.logger.interval=7")
    assert contents_of("w/none_seed0") == first and rows("w")["none"]["seeds"] == [0, 1]

    mmortho(*command, "--seeds", 1)
    assert "not asked for this time: none_seed1." in Path("w/compare.md").read_text()

    before = contents_of("w")
    assert "train_cfg.max_epochs" in refusal(*command, "--epochs", 2)
    Path("moved/val/red/0.png").unlink()
    assert "the validation data" in refusal(*command)
    assert contents_of("w") == before


def test_an_edited_layer_outline_or_start_is_a_change(here):
    source = "from mmengine.registry import MODELS\nfrom torch import nn\n"
    Path("edited_layers.py").write_text(
        f"{source}@MODELS.register_module()\nclass Edited(nn.Identity): ..."
    )
    labels = coco()
    for entry in labels["annotations"]:
        entry["segmentation"] = [[5, 6, 20, 6, 20, 30]]
    data, start = (
        write_coco2017(here / "data", labels, labels),
        saved("start.pth", {"a": torch.ones(1)}),
    )
    overrides = {"custom_imports.imports": "edited_layers"}
    options = Options(
        small_config(here, "mask"),
        job="train",
        data=str(data),
        pretrained=start,
        overrides=overrides,
    )

    def changed_by(edit):
        before = conditions_of(configure_variants(options, ["none", "Edited"]))
        edit()
        after = conditions_of(configure_variants(options, ["none", "Edited"]))
        return [changes(before[name], after[name]) for name in ("Edited", "none")]

    assert changed_by(lambda: Path("edited_layers.py").write_text(source)) == [
        ["the file that defines Edited"],
        [],
    ]
    assert changed_by(lambda: saved(start, {"a": torch.zeros(1)}))[0] == [
        "model.backbone.init_cfg.checkpoint"
    ]
    labels["annotations"][0]["segmentation"][0][0] = 9
    redraw = partial(write_coco, data / "annotations/instances_val2017.json", labels)
    assert changed_by(redraw)[0] == ["the validation data"]


def test_a_change_while_it_runs_fails_the_later_runs(colours, here, monkeypatch):
    shutil.copytree(colours, "data")

    def after_an_edit(trials, devices, say):
        Path("data/train/red/0.png").unlink()
        worker._train(trials[0])

    monkeypatch.setattr("mmortho.comparison.comparing.run_trials", after_an_edit)
    command = ["compare", small_config(here, "classifier"), "--data", "data", "--attention", "se"]
    assert "a change in the training data" in refusal(*command)


def test_a_run_that_lacks_only_its_score_gets_it_even_without_costs(
    colours, here, in_this_process, monkeypatch
):
    command = ["compare", small_config(here, "classifier"), "--data", colours, "--work-dir", "w"]
    command += ["--attention", "none", "--seeds", 1, *BRIEF]
    mmortho(*command)
    before = rows("w")["none"]
    Path("w/none_seed0/score.json").unlink()
    claim("w/none_seed0/error.txt", "comparison").write("Why it had no score")
    monkeypatch.setattr("mmortho.comparison.costs.measure", lambda *_: 1 / 0)
    mmortho(*command)
    assert not Path("w/none_seed0/error.txt").exists()
    assert rows("w")["none"]["scores"] == before["scores"] and rows("w")["none"]["flops"] is None
    assert "costs could not be measured: ZeroDivisionError" in Path("w/compare.md").read_text()


def test_a_start_that_is_not_neutral_is_named(colours):
    options = Options("waresnet50_in1k", job="train", data=str(colours), pretrained=True)
    runs = configure_variants(options, ["none", "wavelet", "se", "wavelet-ll"])
    assert [line.split()[0] for line in _unfair_starts(runs)] == ["wavelet", "wavelet-ll"]


def test_mistakes_stop_it_before_any_run(colours, here):
    command = [
        "compare",
        small_config(here, "classifier"),
        "--data",
        colours,
        "--attention",
        "none",
    ]
    assert "got 'orto'" in refusal(*command, "orto")
    assert "twice" in refusal(*command, "none")
    assert "its own randomness.seed" in refusal(*command, "--cfg-options", "randomness.seed=1")
    for setting in "wavelet_stages=[2]", "attention.reduction=4":
        assert "its own" in refusal(*command, "se", "--cfg-options", f"model.backbone.{setting}")
    assert "--launcher" in refusal(*command, "--launcher", "pytorch")
    assert not Path("work_dirs").exists()


@pytest.mark.parametrize(
    "device,jobs,expected",
    [
        ("cuda", None, ["cuda:0", "cuda:1"]),
        ("cuda", 3, ["cuda:0", "cuda:1", "cuda:0"]),
        ("cuda:1", None, ["cuda:1"]),
        ("cpu", 2, ["cpu", "cpu"]),
    ],
)
def test_each_gpu_takes_one_run(device, jobs, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert pool.devices_for_jobs(torch.device(device), jobs) == expected
