"""What a command asks for, and the run that comes of it."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import torch
from mmengine.config import Config

from ..data.images import PixelRange
from ..data.records import Split
from ..weights import Checkpoint, read_checkpoint
from ..weights.latest import latest_checkpoint
from .config_files import RunConfig
from .overrides import apply_overrides


@dataclass(frozen=True)
class Options:
    """The commands' flags, by their names. A flag given with no value is ``True``."""

    config: str | Path | Config | None = None  # None takes the checkpoint's own.
    checkpoint: Checkpoint | None = None  # A trained model, whose classes and image size hold
    job: Literal["train", "test", "model"] = "model"  # "model" needs no data.
    overrides: Mapping[str, object] = field(default_factory=dict)

    data: str | None = None
    split: str | None = None
    all_images: bool = False
    work_dir: str | None = None
    launcher: str | None = None
    device: str | None = None

    batch_size: int | None = None
    auto_scale_lr: bool = False
    epochs: int | None = None

    image_size: int | None = None
    attention: str | None = None
    pretrained: str | bool = False
    load_from: str | bool = False
    resume: str | bool = False
    amp: bool = False
    seed: int | None = None
    compile: bool = False

    tta: bool = False
    out: str | None = None
    show: bool = False
    show_dir: str | None = None
    wait_time: float = 2


@dataclass
class Run:
    cfg: RunConfig
    options: Options
    overrides: Mapping[str, object]
    notes: list[str] = field(default_factory=list)  # For the log
    layout: str = "as configured"
    extra_metric: dict[str, str] | None = None  # Runs beside the config's test_evaluator
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    # The config has these already. A checkpoint records them for another config, named later.
    image_size: int | None = None
    detection_limit: int | None = None
    pixel_range: PixelRange | None = None
    train_split: Split | None = None
    epochs: int | None = None  # The option's, or the recipe's pick

    @cached_property
    def resumed(self) -> Checkpoint | None:
        """The run that goes on, without its tensors."""
        cfg, path = self.preview(), self.options.resume
        if not path and cfg.get("resume") and self.options.job == "train":
            path = cfg.get("load_from") or True
        if path is True:
            elsewhere = ((cfg.get("default_hooks") or {}).get("checkpoint") or {}).get("out_dir")
            home = Path(elsewhere, Path(cfg.work_dir).name) if elsewhere else None
            path = str(latest_checkpoint(cfg.work_dir, home) or "")
        return Checkpoint(path, {"meta": read_checkpoint(path).meta}) if path else None

    @property
    def model(self) -> Checkpoint | None:
        """The trained model, or the resumed one, whose way of reading the data holds."""
        return self.options.checkpoint or self.resumed

    def preview(self) -> RunConfig:
        """The config so far, as the user's overrides will leave it. Changing it does nothing."""
        cfg = copy.deepcopy(self.cfg)
        apply_overrides(cfg, self.overrides)
        return cfg

    def recorded(self, key: str) -> int | None:
        checkpoint = self.options.checkpoint
        return checkpoint.meta.get(key) if checkpoint else None

    def is_overridden(self, *keys: str) -> bool:
        return any(f"{given}.".startswith(f"{key}.") for given in self.overrides for key in keys)
