"""The configs that come with MMDetection and MMPretrain, and the weights listed for them."""

from difflib import get_close_matches
from pathlib import Path

import yaml
from mmengine.config import Config

from ..errors import UserError
from ..hosts.package_lookup import get_installed_path
from .parts import type_name

_HOSTS = ("mmdet", "mmpretrain")
# Our detectors are these, but for the backbone.
_STOCK = {
    "FasterRCNN": "mmdet::faster_rcnn/faster-rcnn_r{}_fpn_1x_coco.py",
    "MaskRCNN": "mmdet::mask_rcnn/mask-rcnn_r{}_fpn_1x_coco.py",
}


def zoo_config_path(name: str) -> Path:
    host, _, relative = name.partition("::")
    if host not in _HOSTS:
        raise UserError(f"A config from a zoo starts with mmdet:: or mmpretrain::, got {name}.")
    root = Path(get_installed_path(host), ".mim", "configs")
    path = root / f"{relative.removeprefix('configs/').removesuffix('.py')}.py"
    if path.is_file():
        return path
    known = {file.name: file.relative_to(root).as_posix() for file in root.glob("[!_]*/**/*.py")}
    close = get_close_matches(path.name, known, n=1)
    hint = f"Did you mean {host}::{known[close[0]]}?" if close else f"They are in {root}."
    raise UserError(f"{host} has no config {relative}. {hint}")


def _listed_weights(config: Path) -> str | None:
    for metafile in (folder / "metafile.yml" for folder in config.parents[:2]):
        listed = yaml.safe_load(metafile.read_bytes()) if metafile.is_file() else {}
        for model in listed.get("Models", ()):
            if Path(model.get("Config", "")).name == config.name and model.get("Weights"):
                return model["Weights"]
    return None


def zoo_weights(cfg: Config) -> str:
    """The address in the metafile beside the config; for ours, that of the stock detector."""
    config = Path(cfg.filename or "config.py").absolute()
    weights, stock = _listed_weights(config), _STOCK.get(type_name(cfg.model))
    depth = cfg.model.get("backbone", {}).get("depth")
    if not weights and stock and depth in (50, 101) and type_name(cfg.model.get("neck")) == "FPN":
        weights = _listed_weights(zoo_config_path(stock.format(depth)))
    if not weights:
        raise UserError(f"The zoo lists no weights for {config.name}. Give --load-from CHECKPOINT.")
    return weights
