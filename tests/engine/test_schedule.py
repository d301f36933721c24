import math

import pytest
import torch
from helpers import configured
from mmengine.model import BaseModel
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from mmortho.catalog import HEADLINE_CONFIG
from mmortho.engine import SafeRunner
from mmortho.settings.config_files import read_config


class RateRecorder(BaseModel):
    def __init__(self):
        super().__init__()
        self.weight, self.rates = torch.nn.Parameter(torch.zeros(1)), []

    def forward(self):
        pass

    def train_step(self, data, optim_wrapper):
        self.rates.append(optim_wrapper.get_lr()["lr"][0])
        optim_wrapper.step()
        return {}


@pytest.fixture(autouse=True)
def without_data(monkeypatch):
    monkeypatch.setattr("mmortho.settings.data._require_data", lambda *_: None)


def runner_of(name, epoch_length, tmp_path, epochs=None):
    cfg = configured(name, job="train", epochs=epochs) if epochs else read_config(name)
    return (SafeRunner if epochs else Runner)(
        RateRecorder(),
        str(tmp_path),
        DataLoader(range(epoch_length)),
        default_hooks=dict(checkpoint=None, logger=None),
        log_level="ERROR",
        cfg={"longest_warm_up": cfg.longest_warm_up} if epochs else None,
        **{key: cfg[key] for key in ("train_cfg", "optim_wrapper", "param_scheduler")},
    )


def rates(*arguments, **options):
    """The rate of each step, read from a real runner on the config's schedule."""
    return runner_of(*arguments, **options).train().rates


@pytest.mark.parametrize("name", [HEADLINE_CONFIG, "mask_rcnn_fcanet50_fpn_1x_coco"])
def test_the_coco_rates_are_the_papers(name, tmp_path):
    warm_up = [1e-4 + (0.01 - 1e-4) * step / 499 for step in range(500)]
    expected = warm_up + [0.01] * 300 + [0.001] * 300 + [0.0001] * 100
    assert rates(name, 100, tmp_path) == pytest.approx(expected)


def test_fewer_epochs_keep_the_proportions(tmp_path):
    found = rates(HEADLINE_CONFIG, 60, tmp_path, epochs=2)
    assert found[0] == pytest.approx(1e-4)
    assert found[23:] == pytest.approx([0.01] * 57 + [0.001] * 30 + [0.0001] * 10)


def test_a_run_of_two_steps_reaches_a_useful_rate(tmp_path):
    assert rates(HEADLINE_CONFIG, 2, tmp_path, epochs=1)[1] >= 1e-3 - 1e-9


@pytest.mark.parametrize("epoch_length,epochs", [(4, None), (40, 10)])
def test_imagenet_warms_up_then_follows_one_cosine(epoch_length, epochs, tmp_path):
    found = rates("orthonet50_in1k", epoch_length, tmp_path, epochs)
    assert found[:20] == pytest.approx([1e-5 + (0.1 - 1e-5) * step / 19 for step in range(20)])
    assert found[20:] == pytest.approx(
        [0.05 * (1 + math.cos(math.pi * s / 380)) for s in range(380)]
    )


def test_the_papers_other_imagenet_schedule(tmp_path):
    found = rates("orthonet_mod50_restarts_in1k", 2, tmp_path)
    assert found[::20] == pytest.approx([0.1 * 0.9**n for n in range(10)])
    assert found[10] == pytest.approx(0.05)


def test_cifar(tmp_path):
    expected = [0.1] * 80 + [0.01] * 40 + [0.001] * 40
    assert rates("wa_resnet20_cifar10", 1, tmp_path) == pytest.approx(expected)


@pytest.mark.parametrize(
    "size,ranks,rate", [(1, 1, 0.005), (1, 2, 0.01), (16, 1, 0.01), (4, 8, 0.02)]
)
def test_the_rate_follows_batches_outside_the_recipes_range(size, ranks, rate, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", str(ranks))
    cfg = configured(HEADLINE_CONFIG, job="train", batch_size=size, launcher="pytorch")
    assert (cfg.train_dataloader.batch_size, cfg.optim_wrapper.optimizer.lr) == (size, rate)


@pytest.mark.parametrize("epoch_length,clips", [(208, True), (209, False)])
def test_gradients_are_clipped_only_if_the_warm_up_is_cut(epoch_length, clips, tmp_path):
    runner = runner_of(HEADLINE_CONFIG, epoch_length, tmp_path, epochs=12)
    assert hasattr(runner.build_optim_wrapper(runner.optim_wrapper), "clip_func") == clips
