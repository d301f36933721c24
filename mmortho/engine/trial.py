"""A real, tiny training run, for ``mmortho doctor``."""

import tempfile
from pathlib import Path

from ..catalog import HEADLINE_CONFIG
from ..data.shapes import draw_shapes
from ..errors import UserError
from ..hosts.devices import choose_device
from ..settings import Options
from .launch import launched

_SMALL = {
    "model.backbone.depth": 18,
    "model.backbone.init_cfg": None,
    "model.neck.in_channels": [64, 128, 256, 512],
    "model.train_cfg.rcnn.sampler.num": 8,
    "model.test_cfg.rpn.max_per_img": 8,
    "train_dataloader.num_workers": 1,
    "val_dataloader.num_workers": 0,
    "default_hooks.checkpoint": None,
    "log_level": "ERROR",
}


def train_briefly(device: str | None) -> str:
    """Train and score a detector on the device that a run would use, and name that device."""
    choice = choose_device(device, detects=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draw_shapes(Path(folder), train=2, val=1, side=64)
        options = Options(
            HEADLINE_CONFIG,
            job="train",
            overrides=_SMALL,
            data=folder,
            work_dir=f"{folder}/run",
            device=device,
            epochs=1,
            image_size=64,
        )
        with launched(options) as runner:
            runner.train()
    if choose_device(device, detects=False).is_fallback:
        raise UserError(f"{choice.remark} Runs use the CPU. Install a torch that suits the GPU.")
    return f"a detector took a step on {choice}"
