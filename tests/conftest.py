import functools
import http.server
import os
import threading

if "PYTEST_XDIST_WORKER" in os.environ:  # Parallel workers would fight over the cores.
    os.environ["OMP_NUM_THREADS"] = "1"
# The tests expect a CPU's exact results, and would share one GPU. tools/check_gpu.sh tests that.
if "MMORTHO_TEST_GPU" not in os.environ:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

import pytest
import torch
from helpers import mmortho, small_config
from hypothesis import settings
from PIL import Image

from mmortho.data.shapes import draw_shapes

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and the address at which a local server offers it. Downloads are cached anew."""
    (folder := tmp_path / "served").mkdir()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    root = tmp_path_factory.mktemp("shapes")
    draw_shapes(root, train=8, val=5, side=96)
    return root


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """Three classes that any network can tell apart. Red and blue expose swapped channels."""
    root = tmp_path_factory.mktemp("colours")
    for split, count in ("train", 8), ("val", 2):
        for channel, name in enumerate(("red", "green", "blue")):
            (root / split / name).mkdir(parents=True)
            for number in range(count):
                shade = 9 * number + (split == "val")
                colour = tuple(250 - shade if c == channel else shade for c in range(3))
                Image.new("RGB", (70, 64), colour).save(root / split / name / f"{number}.png")
    return root


def _trained(factory, kind, data, *options):
    folder = factory.mktemp(kind)
    config = small_config(folder, kind)
    mmortho("train", config, "--data", data, "--work-dir", folder / "run", "--seed", 0, *options)
    return config, next((folder / "run").glob("best_*.pth"))


@pytest.fixture(scope="session")
def detector(tmp_path_factory, shapes):
    """The config and the checkpoint of a small Mask R-CNN that has begun to find the shapes."""
    options = ["--epochs", 25, "--image-size", 96, "--cfg-options", "train_cfg.val_interval=25"]
    options += ["default_hooks.checkpoint.interval=25", "default_hooks.logger.interval=50"]
    # Unclipped steps kill ReLUs, and the scores that then tie would make NMS arbitrary.
    options += ["optim_wrapper.clip_grad.max_norm=3"]
    return _trained(tmp_path_factory, "mask", shapes, *options)


@pytest.fixture(scope="session")
def classifier(tmp_path_factory, colours):
    options = ["--epochs", 12, "--image-size", 64, "--batch-size", 8, "--cfg-options"]
    options += ["optim_wrapper.optimizer.lr=0.015625", "train_cfg.val_interval=12"]
    return _trained(
        tmp_path_factory, "classifier", colours, *options, "model.backbone.wavelet_stages=[2]"
    )
