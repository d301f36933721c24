"""Reading a config, and finding its parts."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner import Runner
from torch import nn

from ..catalog import config_path
from ..errors import UserError

# What the runners read from a config, other than by an argument of the same name.
_OTHER_KEYS = """
    accelerate activation_checkpointing compile efficient_conv_bn_eval find_unused_parameters
    model_wrapper_cfg runner_type schedule_epochs sync_bn test_precision tta_model tta_pipeline
""".split()  # noqa: SIM905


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


def apply_overrides(cfg: Config, options: Mapping[str, Any] | None) -> None:
    """mmengine would add a mistyped key without a word, and the setting would have no effect."""
    known = {*cfg.keys(), *inspect.signature(Runner).parameters, *_OTHER_KEYS}
    for key in options or {}:
        if (top := key.partition(".")[0]) not in known:
            close = ["optim_wrapper.optimizer"] if top == "optimizer" else None
            close = close or get_close_matches(top, known, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise UserError(f"The config has no setting {top}, so {key} would do nothing.{hint}")
    cfg.merge_from_dict(dict(options or {}))


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> RunConfig:
    """Read a config file, or a shipped config by its name, and apply ``--cfg-options``."""
    path = str(name) if Path(name).is_file() else config_path(str(name))
    if Path(path).suffix not in (".py", ".json", ".yaml", ".yml"):
        raise UserError(f"{name} is not a config: that is a .py file, or a shipped config's name.")
    with blaming_the_config(f"Could not read {name}"):
        cfg = Config.fromfile(path)
        object.__setattr__(cfg, "__class__", RunConfig)
        apply_overrides(cfg, options)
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
