"""A comparison from start to end."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..backbones.attention import attention_class
from ..data.sharing import shared_reads
from ..engine.work_folder import locked
from ..files import claim_all
from ..hosts.devices import restoring_the_device
from ..settings import Options, Run
from ..settings.parts import names_pretrained
from .costs import measure_costs
from .plan import configure_variants, describe_settings, plan_trials
from .pool import places, run_trials
from .report import Report

OUTPUTS = ("compare.json", "compare.md", "compare.png")


def _unfair_starts(runs: Mapping[str, Run]) -> list[str]:
    remarks = []
    for variant, run in runs.items():
        backbone = run.cfg.model.backbone
        if not (run.cfg.get("load_from") or names_pretrained(backbone.get("init_cfg"))):
            continue
        slot = backbone.get("attention")
        lacks_a_start = slot and not hasattr(attention_class(slot["kind"]), "start_neutral")
        if lacks_a_start or backbone.get("wavelet_stages"):
            remarks.append(
                f"{variant} has no neutral start, so it disturbs a ResNet's pretrained features. "
                "That counts against it, most of all in short runs."
            )
    return remarks


def compare(
    options: Options,
    variants: Sequence[str],
    seeds: Sequence[int],
    folder: Path,
    jobs: int | None = None,
    say: Callable[[str], None] = print,
) -> Report:
    """Train what ``folder`` lacks of these variants and seeds, and write the report there."""
    data, table, picture = claim_all([folder / name for name in OUTPUTS], "comparison")
    with shared_reads():
        runs = configure_variants(options, variants)
        first = runs[variants[0]]
        for note in first.notes:
            say(note)
        settings = describe_settings(runs)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder), restoring_the_device():
        trials = plan_trials(options, settings, seeds, folder)
        failures = run_trials(trials, places(first.device, options.device, jobs), say)
        results = {(t.variant, t.seed): result for t in trials if (result := t.result())}
        scores = {
            variant: [
                results[variant, seed][1] if (variant, seed) in results else None for seed in seeds
            ]
            for variant in variants
        }
        metric = next((name for name, _ in results.values()), "Score")
        costs = measure_costs({variant: runs[variant] for variant, _ in results})
        report = Report(metric, seeds, scores, failures, costs, _unfair_starts(runs))
        data.write(report.as_json())
        table.write(report.as_markdown())
        with picture.scratch() as scratch:
            report.plot().savefig(scratch, format="png", dpi=100)
    return report
