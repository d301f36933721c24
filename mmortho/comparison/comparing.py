"""A comparison from start to end."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..data.sharing import shared_reads
from ..engine.work_folder import locked
from ..errors import some_of
from ..files import claim_all
from ..hosts.devices import restoring_the_device
from ..settings import Options, Run
from ..settings.backbone import is_wavelet
from ..settings.parts import names_pretrained
from .conditions import conditions_of, layer_of
from .costs import measure_costs
from .pool import devices_for_jobs, run_trials
from .report import Report
from .trials import configure_variants, left_out, plan_trials

OUTPUTS = ("compare.json", "compare.md", "compare.png")


def _unfair_starts(runs: Mapping[str, Run]) -> list[str]:
    remarks = []
    for variant, run in runs.items():
        backbone = run.cfg.model.backbone
        if not (run.cfg.get("load_from") or names_pretrained(backbone.get("init_cfg"))):
            continue
        layer = layer_of(run)
        if is_wavelet(variant) or (layer and not hasattr(layer, "start_neutral")):
            remarks.append(
                f"{variant} has no neutral start, so it disturbs a ResNet's pretrained features. "
                "That counts against it, most of all in short runs."
            )
    return remarks


def _frozen_stages(run: Run) -> list[str]:
    count = run.cfg.model.backbone.get("frozen_stages", 0)
    stages = "Stage 1 is" if count == 1 else f"Stages 1 to {count} are"
    return [f"{stages} frozen, so no attention learns there."] if count > 0 else []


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
        conditions = conditions_of(runs)
    first = runs[variants[0]]
    remarks = [*_frozen_stages(first), *_unfair_starts(runs)]
    devices = devices_for_jobs(first.device, jobs)
    where, *notes = first.notes
    if len(devices) > 1:
        where = f"{len(devices)} runs go at a time, on {', '.join(dict.fromkeys(devices))}."
    say("\n".join([where, *notes, *remarks]))
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder), restoring_the_device():
        trials = plan_trials(runs, conditions, seeds, folder)
        failures = run_trials(trials, devices, say)
        results = {(t.variant, t.seed): result for t in trials if (result := t.result())}
        scores = {
            variant: [
                results[variant, seed][1] if (variant, seed) in results else None for seed in seeds
            ]
            for variant in variants
        }
        metric = next((name for name, _ in results.values()), "Score")
        if others := left_out(trials):
            remarks.append(f"Finished, but not asked for this time: {some_of(others, 6)}.")
        try:
            costs = measure_costs({variant: runs[variant] for variant, _ in results})
        except Exception as error:  # A user's layer may train, yet not bear copying or counting.
            costs = {}
            remarks.append(f"The costs could not be measured: {type(error).__name__}: {error}")
        report = Report(metric, seeds, scores, failures, costs, remarks)
        data.write(report.as_json())
        table.write(report.as_markdown())
        with picture.scratch() as scratch:
            report.plot().savefig(scratch, format="png", dpi=100)
    return report
