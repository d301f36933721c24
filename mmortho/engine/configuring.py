"""Reading a config, and finding its parts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict
from mmengine.registry import MODELS, init_default_scope
from torch import nn

from ..catalog import config_path
from ..errors import UserError


class RunConfig(Config):
    """A config whose text form is safe to read back, whatever its strings hold."""

    @property
    def pretty_text(self) -> str:
        # yapf takes a second, and mmengine asks for this text at every save.
        object.__setattr__(self, "_format_python_code", False)
        # mmengine expands {{...}} even inside strings, such as a class's name.
        return super().pretty_text.replace("{{", r"{\x7b")


@contextmanager
def blaming_the_config(what: str) -> Iterator[None]:
    """Report what the hosts raise for a wrong option as the user's mistake."""
    try:
        yield
    except UserError:
        raise
    except (
        AssertionError,
        AttributeError,
        LookupError,
        NameError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        reason = str(error).partition(" Please check whether")[0]
        raise UserError(f"{what}: {type(error).__name__}: {reason}") from error


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> RunConfig:
    """Read a config file, or a shipped config by its name, and apply ``--cfg-options``."""
    path = str(name) if Path(name).is_file() else config_path(str(name))
    if Path(path).suffix not in (".py", ".json", ".yaml", ".yml"):
        raise UserError(f"{name} is not a config: that is a .py file, or a shipped config's name.")
    with blaming_the_config(f"Could not read {name}"):
        cfg = Config.fromfile(path)
        object.__setattr__(cfg, "__class__", RunConfig)
        cfg.merge_from_dict(dict(options or {}))
    return cfg


def nested_dicts(node: Any) -> Iterator[ConfigDict]:
    """Every dict in a config, or in a part of one."""
    if isinstance(node, dict | Config):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from nested_dicts(child)


def type_name(cfg: Mapping[str, Any]) -> str:
    """The class that a dict names, without its scope."""
    kind = cfg.get("type", "")
    return getattr(kind, "__name__", str(kind)).rpartition(".")[2]


def is_classifier(cfg: Config) -> bool:
    return cfg.get("default_scope") == "mmpretrain"


def dataset_cfg(cfg: Config, split: str) -> ConfigDict | None:
    """The data set of ``"train"``, ``"val"`` or ``"test"``, inside any wrappers."""
    dataset = cfg.get(f"{split}_dataloader")
    while dataset and "dataset" in dataset:
        dataset = dataset["dataset"]
    return dataset


def without_initial_weights(model: Any) -> None:
    """A checkpoint will replace them, so nothing need be downloaded."""
    for part in nested_dicts(model):
        if any(type_name(step) == "Pretrained" for step in nested_dicts(part.get("init_cfg"))):
            part["init_cfg"] = None
        part.pop("pretrained", None)


def build_model(cfg: Config) -> nn.Module:
    """Build a config's model, in its own scope and with no weights loaded."""
    init_default_scope(cfg.get("default_scope", "mmdet"))
    with blaming_the_config("Could not build the model"):
        return MODELS.build(cfg.model)
