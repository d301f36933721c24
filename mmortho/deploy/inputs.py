"""From an image to a model's input, by the config's test pipeline."""

from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from ..errors import UserError
from ..settings.families import require_plain_inputs
from ..settings.parts import dataset_cfg, loads_files, type_name


class Preparer:
    """Call it with a BGR array to get what ``model.test_step`` takes a list of."""

    def __init__(self, cfg: Config) -> None:
        steps = dataset_cfg(cfg, "test").get("pipeline")
        if not steps:
            raise UserError("The config has no test pipeline to prepare images with.")
        require_plain_inputs(cfg, "test")
        init_default_scope(cfg.get("default_scope", "mmdet"))
        self.pipeline = Compose([step for step in steps if not type_name(step).startswith("Load")])
        self.takes_rgb = not loads_files(dataset_cfg(cfg, "test"))

    def __call__(self, bgr: np.ndarray) -> dict[str, Any]:
        image = np.ascontiguousarray(bgr[..., ::-1]) if self.takes_rgb else bgr
        shape = image.shape[:2]
        return self.pipeline({"img": image, "img_shape": shape, "ori_shape": shape, "img_id": 0})
