"""A checkpoint, with the config that describes it, as a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mmengine.config import Config
from mmengine.model import BaseModel, revert_sync_batchnorm

from ..data.records import Id
from ..files import Output
from ..settings import Options, Run, build_model, configure
from ..settings.embedded import portable_config
from ..settings.families import class_count
from ..settings.parts import dataset_cfg, is_classifier
from ..weights import Checkpoint, load_model, read_checkpoint, start_model
from ..weights.writer import save_weights

_COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


@dataclass
class Trained:
    """A detector or classifier with its weights loaded, in eval mode on the CPU."""

    model: BaseModel
    run: Run
    checkpoint: Checkpoint
    note: str  # How the weights were loaded

    @classmethod
    def load(
        cls,
        source: str | Path,
        config: str | Path | None = None,
        image_size: int | None = None,
        overrides: Mapping[str, object] | None = None,
        attention: str | None = None,
        warm_start: bool = False,
    ) -> "Trained":
        """``warm_start`` allows a file that has none of the model's attention."""
        checkpoint = read_checkpoint(source)
        options = Options(
            config,
            checkpoint,
            overrides=overrides or {},
            image_size=image_size,
            attention=attention,
        )
        run = configure(options)
        model = revert_sync_batchnorm(build_model(run.cfg))
        note = start_model(model, checkpoint, True) if warm_start else load_model(model, checkpoint)
        return cls(model.eval(), run, checkpoint, note)

    @property
    def cfg(self) -> Config:
        return self.run.cfg

    @property
    def classifies(self) -> bool:
        return is_classifier(self.cfg)

    @property
    def classes(self) -> tuple[str, ...]:
        """The checkpoint's names; failing that the config's, COCO's, ImageNet's, or numbers."""
        configured = dataset_cfg(self.cfg, "test").get("metainfo") or {}
        if names := self.checkpoint.classes or configured.get("classes"):
            return tuple(names)
        if self.classifies:
            from mmpretrain.datasets.categories import IMAGENET_CATEGORIES as usual
        else:
            from mmdet.evaluation import coco_classes

            usual = coco_classes()
        count = class_count(self.cfg)
        return tuple(usual if count == len(usual) else map(str, range(count)))

    @property
    def category_ids(self) -> list[Id]:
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

    def save(self, output: Output) -> None:
        """Write the weights under our names, with the model's config and classes, and no paths."""
        meta = {
            "cfg": portable_config(self.cfg).pretty_text,
            "image_size": self.run.image_size,
            "detection_limit": self.run.detection_limit,
            "pixel_range": self.run.pixel_range,
            "data": self.checkpoint.meta.get("data"),
        }
        if self.checkpoint.classes or not self.classes[0].isdecimal():
            meta["dataset_meta"] = {"classes": self.classes, "category_ids": self.category_ids}
        save_weights(output, self.model.state_dict(), meta)
