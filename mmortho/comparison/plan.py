"""The runs of a comparison, and which of them its folder holds already."""

import hashlib
import inspect
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmengine.registry import DATASETS, DefaultScope

from ..backbones.attention import attention_class
from ..engine.resumption import dataset_fingerprint
from ..errors import UserError, some_of
from ..files import claim
from ..settings import Options, Run, configure
from ..settings.blame import blaming_the_config
from ..weights import plain_data

# Each run sets these for itself, and an override would make all runs alike.
_OWN_SETTINGS = (
    "work_dir",
    "resume",
    "randomness.seed",
    "model.backbone.type",
    "model.backbone.attention",
    "model.backbone.attention.kind",
    "model.backbone.attention.type",
)
# These leave a score as it is. The data is known by its contents, wherever it lies.
_IMMATERIAL = {
    *("work_dir", "randomness", "log_level", "log_processor", "logger", "env_cfg"),
    *("visualizer", "num_workers", "persistent_workers", "pin_memory", "custom_imports"),
    *("data_root", "ann_file", "data_prefix", "test_dataloader", "test_evaluator"),
}


@dataclass(frozen=True)
class Trial:
    """One variant, trained with one seed, in a folder of its own."""

    variant: str
    seed: int
    options: Options

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    @property
    def folder(self) -> Path:
        return Path(str(self.options.work_dir))

    @property
    def result_file(self) -> Path:
        return self.folder / "score.json"

    def result(self) -> tuple[str, float] | None:
        """The name and the value of its score, once it has finished."""
        if not self.result_file.is_file():
            return None
        saved = json.loads(self.result_file.read_bytes())
        return saved["metric"], saved["score"]


def _leaves(node: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(node, list | tuple) and any(isinstance(item, dict) for item in node):
        node = dict(enumerate(node))
    if not isinstance(node, dict):
        yield key, plain_data(node)
        return
    for name, value in node.items():
        if name not in _IMMATERIAL and (key, name) != ("default_hooks", "checkpoint"):
            yield from _leaves(value, f"{key}.{name}".lstrip("."))


def _data_of(run: Run) -> dict[str, object]:
    if not run.cfg.get("val_dataloader"):
        raise UserError("This config has no validation data, so its runs have no score to compare.")
    with blaming_the_config("Could not build the data set"):
        return {
            f"the {name} data": dataset_fingerprint(DATASETS.build(loader.dataset))
            for name, loader in (
                ("training", run.cfg.train_dataloader),
                ("validation", run.cfg.val_dataloader),
            )
        }


def _code_of(layer: type) -> str | None:
    """A hash of the file that defines a user's layer."""
    if layer.__module__.startswith("mmortho."):
        return None
    return hashlib.sha256(Path(inspect.getfile(layer)).read_bytes()).hexdigest()


def describe_settings(runs: dict[str, Run]) -> dict[str, dict[str, object]]:
    """By variant, all that decides its scores."""
    first = next(iter(runs.values()))
    with DefaultScope.overwrite_default_scope(first.cfg.get("default_scope") or "mmdet"):
        data, settings = _data_of(first), {}
        for variant, run in runs.items():
            settings[variant] = {**data, **dict(_leaves(run.cfg.to_dict()))}
            if slot := run.cfg.model.backbone.get("attention"):
                settings[variant][f"the code of {variant}"] = _code_of(
                    attention_class(slot["kind"])
                )
    return json.loads(json.dumps(settings, default=repr))


def _differences(trial: Trial, settings: dict[str, object]) -> list[str]:
    """What has changed since the trial began. One that has nothing to show yet may start anew."""
    record = trial.folder / "settings.json"
    if not (trial.result() or any(trial.folder.glob("*.pth"))):
        return []
    before = json.loads(record.read_bytes()) if record.is_file() else {}
    return [key for key in {**settings, **before} if settings.get(key) != before.get(key)]


def _for_trial(options: Options, folder: Path, variant: str, seed: int) -> Trial:
    # Only the last epoch counts, and a ResNet-50's checkpoints take 300 MB each.
    overrides = {"default_hooks.checkpoint.max_keep_ckpts": 1, **options.overrides}
    place = str(folder / f"{variant}_seed{seed}")
    own = replace(options, attention=variant, seed=seed, work_dir=place, overrides=overrides)
    return Trial(variant, seed, replace(own, resume=True))


def configure_variants(options: Options, variants: Sequence[str]) -> dict[str, Run]:
    """Each variant's run. A mistake shows here, before any training."""
    if len(set(variants)) < len(variants):
        raise UserError("--attention names a variant twice.")
    if clashing := [key for key in options.overrides if key in _OWN_SETTINGS]:
        raise UserError(f"Each run has its own {some_of(clashing)}; take it out of --cfg-options.")
    return {variant: configure(replace(options, attention=variant)) for variant in variants}


def plan_trials(
    options: Options, settings: dict[str, dict[str, object]], seeds: Sequence[int], folder: Path
) -> list[Trial]:
    """Seed by seed, so that what is finished early is paired. Records each trial's settings."""
    trials = [_for_trial(options, folder, variant, seed) for seed in seeds for variant in settings]
    changes = {str(trial.folder): _differences(trial, settings[trial.variant]) for trial in trials}
    if stale := {place: keys for place, keys in changes.items() if keys}:
        raise UserError(
            f"{folder} holds runs that differ from this command's in "
            f"{some_of(next(iter(stale.values())))}, so they cannot be compared with it. Choose "
            f"another --work-dir, or remove {some_of(stale, 6)}."
        )
    for trial in (trial for trial in trials if not trial.result()):
        record = claim(trial.folder / "settings.json", "comparison")
        record.write(json.dumps(settings[trial.variant], indent=1))
    return trials
