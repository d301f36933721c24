"""A config's test pipeline: as a plain description where it has one, or else run by its host."""

from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from ..errors import UserError
from ..settings.families import require_plain_inputs
from ..settings.image_size import both_sides
from ..settings.parts import dataset_cfg, loads_files, preprocessor_cfg, type_name
from .preprocessing import INTERPOLATIONS, Preprocessing

_PLAIN_STEPS = {
    "Resize": {"scale", "keep_ratio", "backend", "interpolation"},
    "ResizeEdge": {"scale", "edge", "backend", "interpolation"},
    "CenterCrop": {"crop_size"},
}


def plain_preprocessing(cfg: Config) -> Preprocessing | None:
    """None if the pipeline does more than one resize and then one crop."""
    dataset, pixels = dataset_cfg(cfg, "test"), preprocessor_cfg(cfg)
    steps = [
        s for s in dataset.get("pipeline") or () if not type_name(s).startswith(("Load", "Pack"))
    ]
    crop = steps.pop() if steps and type_name(steps[-1]) == "CenterCrop" else {}
    resize = steps.pop() if steps and type_name(steps[-1]).startswith("Resize") else {}
    for step in filter(None, (resize, crop)):
        if not step.keys() - {"type", "_scope_"} <= _PLAIN_STEPS.get(type_name(step), set()):
            return None
    library, method = resize.get("backend", "cv2"), resize.get("interpolation", "bilinear")
    if (
        steps
        or resize.get("edge", "short") != "short"
        or method not in INTERPOLATIONS.get(library, ())
    ):
        return None
    swaps = any(pixels.get(key) for key in ("to_rgb", "bgr_to_rgb", "rgb_to_bgr"))
    by_edge = type_name(resize) == "ResizeEdge"
    return Preprocessing(
        channels="RGB" if swaps == loads_files(dataset) else "BGR",
        mean=(list(pixels.get("mean") or [0]) * 3)[:3],
        std=(list(pixels.get("std") or [1]) * 3)[:3],
        scale=both_sides(resize["scale"]) if resize.get("scale") and not by_edge else None,
        keep_ratio=bool(resize.get("keep_ratio")),
        short_side=resize["scale"] if by_edge else None,
        crop=both_sides(crop["crop_size"]) if crop else None,
        library=library,
        interpolation=method,
    )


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
        self.plain = plain_preprocessing(cfg)
        if self.plain:  # Only the last step is left, which packs the result.
            self.pipeline = Compose(self.pipeline.transforms[-1:])

    def __call__(self, bgr: np.ndarray) -> dict[str, Any]:
        image = np.ascontiguousarray(bgr[..., ::-1]) if self.takes_rgb else bgr
        given = image.shape[:2]
        results = {"img": image, "img_shape": given, "ori_shape": given, "img_id": 0}
        if self.plain:
            height, width = (image := self.plain.resized(image)).shape[:2]
            zoom = width / given[1], height / given[0]
            results.update(img=image, img_shape=(height, width), scale_factor=zoom)
        return self.pipeline(results)
