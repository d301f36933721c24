"""What every training run gets: safe checkpoints, and a rate that suits its batch."""

import os

from mmengine.config import ConfigDict

from .parts import metrics, scored_kinds, type_name
from .run import Run

_PROCESS_COUNTS = {"pytorch": "WORLD_SIZE", "slurm": "SLURM_NTASKS", "mpi": "OMPI_COMM_WORLD_SIZE"}


def _best_score(run: Run) -> str | None:
    wanted = run.preview()
    for metric in metrics(wanted, "val", "CocoScores", "CocoMetric"):
        kind = scored_kinds(wanted, "val")[-1]
        is_usual = not metric.get("format_only") and not metric.get("prefix")
        if is_usual and kind in metric.get("metric", "bbox"):
            return f"coco/{kind}_mAP"
    return "auto" if metrics(wanted, "val", "Accuracy") else None


def use_safe_parts(run: Run) -> None:
    cfg = run.cfg
    cfg.setdefault("runner_type", "mmortho.SafeRunner")
    loop = cfg.get("train_cfg") or {}
    if type_name(loop) == "EpochBasedTrainLoop" or loop.get("by_epoch"):
        loop.pop("by_epoch", None)
        loop["type"] = "mmortho.ResumableLoop"
    cfg.default_hooks = cfg.get("default_hooks") or {}
    saver = cfg.default_hooks.setdefault(
        "checkpoint", ConfigDict(type="CheckpointHook", interval=1)
    )
    if type_name(saver) == "CheckpointHook":
        saver.type = "mmortho.SafeCheckpointHook"
        if "save_best" not in saver or run.is_overridden("val_evaluator.metric"):
            saver.save_best = _best_score(run)


def fit_rate_to_batch(run: Run) -> None:
    """SGD's rate follows the total batch. A rate that the user gives is used as it is."""
    cfg, options, size = run.cfg, run.options, run.options.batch_size
    if options.job == "test" and size:
        cfg.test_dataloader.batch_size = size
    if options.job != "train" or not cfg.get("train_dataloader"):
        return
    written_for = cfg.train_dataloader.get("batch_size", 1)
    if size:
        cfg.train_dataloader.batch_size = size
        if cfg.get("val_dataloader"):
            cfg.val_dataloader.batch_size = min(cfg.val_dataloader.get("batch_size", 1), size)

    wanted, scaling = run.preview(), cfg.get("auto_scale_lr") or {}
    is_sgd = type_name((wanted.get("optim_wrapper") or {}).get("optimizer")) == "SGD"
    other_optimiser = not is_sgd and (size or run.is_overridden("optim_wrapper.optimizer.type"))
    if options.auto_scale_lr:
        cfg.auto_scale_lr = {**scaling, "enable": True}
    elif run.is_overridden("optim_wrapper.optimizer.lr", "auto_scale_lr.enable") or other_optimiser:
        if scaling:
            scaling["enable"] = False
    elif size and not scaling.get("enable"):
        # The config's rate serves every total from its own batch to its base batch.
        processes = int(os.environ.get(_PROCESS_COUNTS.get(wanted.launcher, ""), 1))
        total = wanted.train_dataloader.batch_size * processes
        largest = max(scaling.get("base_batch_size", 0), written_for)
        nearest = min(max(total, written_for), largest)
        cfg.optim_wrapper.optimizer.lr *= total / nearest
