"""A checkpoint, with the config that describes it, as a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm

from ..engine.configuring import (
    apply_overrides,
    blaming_the_config,
    build_model,
    dataset_cfg,
    is_classifier,
    load_config,
    nested_dicts,
)
from ..engine.data_options import raise_detection_limit, use_classes
from ..engine.run_options import set_image_size
from ..weights import Checkpoint, load_model, read_checkpoint
from ..weights.writing import save_weights
from .embedded_config import embedded_config

_COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def trained_config(
    checkpoint: Checkpoint,
    config: str | Path | None = None,
    image_size: int | None = None,
    options: Mapping[str, Any] | None = None,
) -> Config:
    """The named config or the checkpoint's own, at the classes and image size it was trained on."""
    cfg = load_config(config) if config else embedded_config(checkpoint)
    with blaming_the_config("The options do not suit the config"):
        if size := image_size or checkpoint.meta.get("image_size"):
            set_image_size(cfg, size)
        if limit := checkpoint.meta.get("detection_limit"):
            raise_detection_limit(cfg, limit)
        apply_overrides(cfg, options)
        if checkpoint.classes:
            use_classes(cfg, checkpoint.classes)
    return cfg


@dataclass
class Trained:
    """A detector or classifier with its weights loaded, in eval mode on the CPU."""

    model: Any
    cfg: Config
    checkpoint: Checkpoint

    @classmethod
    def load(
        cls,
        source: str | Path,
        config: str | Path | None = None,
        image_size: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> "Trained":
        checkpoint = read_checkpoint(source)
        cfg = trained_config(checkpoint, config, image_size, options)
        model = revert_sync_batchnorm(build_model(cfg))
        load_model(model, checkpoint)
        return cls(model.eval(), cfg, checkpoint)

    @property
    def classifies(self) -> bool:
        return is_classifier(self.cfg)

    @property
    def classes(self) -> tuple[str, ...]:
        """The checkpoint's names; failing that the config's, COCO's, ImageNet's, or numbers."""
        configured = (dataset_cfg(self.cfg, "test") or {}).get("metainfo") or {}
        if names := self.checkpoint.classes or configured.get("classes"):
            return tuple(names)
        if self.classifies:
            from mmpretrain.datasets.categories import IMAGENET_CATEGORIES as usual
        else:
            from mmdet.evaluation import coco_classes

            usual = coco_classes()
        count = max(part.get("num_classes") or 0 for part in nested_dicts(self.cfg.model))
        return tuple(usual if count == len(usual) else map(str, range(count)))

    @property
    def category_ids(self) -> list[Any]:
        """The ids of the training file; failing that COCO's, or counted from 1."""
        classes = self.classes
        usual = (
            _COCO_IDS
            if len(classes) == 80 and classes[0] == "person"
            else range(1, len(classes) + 1)
        )
        saved = (self.checkpoint.meta.get("dataset_meta") or {}).get("category_ids") or usual
        # A class that only the validation file lists has no id there.
        return [-1 if number is None else number for number in saved]

    def save(self, path: Path) -> None:
        """Write the weights under our names, with the config and classes, and nothing else."""
        meta = {key: self.cfg.get(key) for key in ("image_size", "detection_limit")}
        meta["cfg"] = self.cfg.pretty_text
        if self.checkpoint.classes:
            meta["dataset_meta"] = {"classes": self.classes, "category_ids": self.category_ids}
        save_weights(path, self.model.state_dict(), meta)
