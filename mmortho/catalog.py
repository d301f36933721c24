"""Finding the shipped configs."""

from difflib import get_close_matches
from pathlib import Path

from .errors import UserError

HEADLINE_CONFIG = "faster_rcnn_orthonet_mod50_fpn_1x_coco"
CUSTOM_CONFIG = "faster_rcnn_orthonet_mod50_fpn_custom"

_PACKAGE = Path(__file__).resolve().parent
# A checkout has the configs beside the package; a wheel carries them in .mim.
_IS_CHECKOUT = (_PACKAGE.parent / "model-index.yml").is_file()
_CONFIGS = (_PACKAGE.parent if _IS_CHECKOUT else _PACKAGE / ".mim") / "configs"


def shipped_configs() -> dict[str, Path]:
    """Map the name of every runnable config to its file."""
    paths = sorted(_CONFIGS.rglob("*.py"))
    return {path.stem: path for path in paths if "_base_" not in path.relative_to(_CONFIGS).parts}


def config_path(name: str) -> str:
    """Return the file of a shipped config, given its name or its path below ``configs/``."""
    relative = name.removeprefix("configs/").removesuffix(".py")
    if (path := _CONFIGS / f"{relative}.py").is_file():
        return str(path)
    configs = shipped_configs()
    if relative in configs:
        return str(configs[relative])
    close = get_close_matches(Path(relative).name, configs, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`mmortho configs` lists them."
    raise UserError(f"{name} is neither a file nor a shipped config. {hint}")
