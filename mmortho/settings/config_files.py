"""Reading a config file, and building its model."""

import copy
from pathlib import Path

from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from torch import nn

from ..catalog import config_path
from ..errors import UserError
from .blame import blaming_the_config
from .parts import without_initial_weights
from .zoo import zoo_config_path


class RunConfig(Config):
    """A config whose text form is safe to read back, whatever its strings hold."""

    @property
    def pretty_text(self) -> str:
        # yapf takes a second, and mmengine asks for this text at every save.
        object.__setattr__(self, "_format_python_code", False)
        # mmengine expands {{...}} even inside strings, such as a class's name.
        return super().pretty_text.replace("{{", r"{\x7b")


def as_run_config(cfg: Config) -> RunConfig:
    object.__setattr__(cfg, "__class__", RunConfig)
    return cfg


def read_config(name: str | Path) -> RunConfig:
    """From a file, a shipped config's name, or ``mmdet::...`` or ``mmpretrain::...``."""
    path = str(name)
    if not Path(name).is_file():
        path = str(zoo_config_path(path)) if "::" in path else config_path(path)
    if Path(path).suffix not in (".py", ".json", ".yaml", ".yml"):
        raise UserError(f"{name} is not a config: that is a .py file, or a shipped config's name.")
    with blaming_the_config(f"Could not read {name}"):
        return as_run_config(Config.fromfile(path))


def build_model(cfg: Config) -> nn.Module:
    """Build a config's model, in its own scope and with no weights loaded."""
    init_default_scope(cfg.get("default_scope") or "mmdet")
    model = copy.deepcopy(cfg.model)
    without_initial_weights(model)
    if cfg.get("data_preprocessor"):  # MMPretrain's configs keep it beside the model.
        model.setdefault("data_preprocessor", cfg.data_preprocessor)
    with blaming_the_config("Could not build the model"):
        return MODELS.build(model)
