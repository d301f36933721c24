"""The runs of a comparison, and which of them its folder holds already."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UserError, some_of
from ..files import claim
from ..settings import Options, Run, configure
from ..weights.latest import POINTER
from .conditions import Conditions, changes

# An override reaches every run, so it would undo what tells them apart.
_OWN_SETTINGS = ("work_dir", "resume", "randomness.seed")
_VARIANTS_OWN = ("type", "attention", "variant", "wavelet_stages", "low_band_only")


@dataclass(frozen=True)
class Trial:
    """One variant, trained with one seed, in a folder of its own."""

    variant: str
    seed: int
    home: Path  # The comparison's folder
    options: Options  # The variant's
    conditions: Conditions

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    @property
    def folder(self) -> Path:
        return self.home / f"{self.variant}_seed{self.seed}"

    @property
    def result_file(self) -> Path:
        return self.folder / "score.json"

    @property
    def conditions_file(self) -> Path:
        return self.folder / "settings.json"

    @property
    def error_file(self) -> Path:
        return self.folder / "error.txt"

    @property
    def has_checkpoint(self) -> bool:
        return (self.folder / POINTER).exists() or any(self.folder.glob("*.pth"))

    def result(self) -> tuple[str, float] | None:
        """The name and the value of its score, once it has finished."""
        if not self.result_file.is_file():
            return None
        saved = json.loads(self.result_file.read_bytes())
        return saved["metric"], saved["score"]

    def training_options(self) -> Options:
        # Only the last epoch counts, and a ResNet-50's checkpoints take 300 MB each.
        overrides = {"default_hooks.checkpoint.max_keep_ckpts": 1, **self.options.overrides}
        own = replace(self.options, seed=self.seed, work_dir=str(self.folder), overrides=overrides)
        return replace(own, resume=self.has_checkpoint)

    def changes_since_it_began(self) -> list[str]:
        """One that has nothing to show yet may start anew."""
        if not (self.result() or self.has_checkpoint):
            return []
        record = self.conditions_file
        return changes(json.loads(record.read_bytes()) if record.is_file() else {}, self.conditions)


def configure_variants(options: Options, variants: Sequence[str]) -> dict[str, Run]:
    """Each variant's run. A mistake shows here, before any training."""
    if len(set(variants)) < len(variants):
        raise UserError("--attention names a variant twice.")
    runs = {variant: configure(replace(options, attention=variant)) for variant in variants}
    for key in (*_OWN_SETTINGS, *(f"model.backbone.{name}" for name in _VARIANTS_OWN)):
        if runs[variants[0]].is_overridden(key):
            hint = " WA's stages may stand in the config instead." * key.endswith("wavelet_stages")
            raise UserError(f"Each run has its own {key}; take it out of --cfg-options.{hint}")
    return runs


def plan_trials(
    runs: Mapping[str, Run], conditions: Mapping[str, Conditions], seeds: Sequence[int], home: Path
) -> list[Trial]:
    """Seed by seed, so that what is finished early is paired. Records each trial's conditions."""
    trials = [
        Trial(variant, seed, home, run.options, conditions[variant])
        for seed in seeds
        for variant, run in runs.items()
    ]
    if stale := {t.folder: keys for t in trials if (keys := t.changes_since_it_began())}:
        raise UserError(
            f"{home} holds runs that differ from this command's in "
            f"{some_of(next(iter(stale.values())))}, so they cannot be compared with it. Choose "
            f"another --work-dir, or remove {some_of(stale, 6)}."
        )
    for trial in trials:
        if not trial.result():
            claim(trial.conditions_file, "comparison").write(json.dumps(trial.conditions, indent=1))
    return trials


def left_out(trials: Sequence[Trial]) -> list[str]:
    """The finished runs in these trials' folder that are none of them."""
    first, asked = trials[0], {trial.folder for trial in trials}
    finished = (path.parent for path in first.home.glob(f"*/{first.result_file.name}"))
    return sorted(folder.name for folder in finished if folder not in asked)
