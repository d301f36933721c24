"""Restoring a run's state from its checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.runner import Runner
from torch.utils.data import Dataset

from ..data.fingerprint import Fingerprint, fingerprint
from ..errors import UserError
from ..settings.embedded import plain_settings
from ..settings.image_size import input_size
from ..settings.parts import SPLITS, dataset_cfg, nested_dicts, type_name
from ..weights import Checkpoint, plain_data

_START_ANEW = "To start a new run from its weights, give it as --load-from FILE (load_from)."
_NUMBERS = ("lr", "momentum", "betas", "weight_decay", "dampening", "nesterov", "eps")


def dataset_fingerprint(dataset: Dataset, outlines: bool = False) -> Fingerprint | None:
    """Of the labels and boxes, as in checkpoints; with ``outlines``, of masks and crowds too."""
    keys = ("bbox_label", "bbox", *(("mask", "ignore_flag") if outlines else ()))
    while hasattr(dataset, "dataset"):  # Repeating or balancing leaves it the same data.
        dataset = dataset.dataset
    if not hasattr(dataset, "get_data_info"):
        return None

    def labelled(index: int) -> tuple[str, object]:
        info = dataset.get_data_info(index)
        objects = [tuple(map(item.get, keys)) for item in info.get("instances", ())]
        return str(info.get("img_path", index)), (
            plain_data(info.get("gt_label")),
            sorted(map(str, objects)),
        )

    return fingerprint(map(labelled, range(len(dataset))))  # type: ignore[arg-type]


def describe_data(runner: Runner) -> dict[str, object]:
    """What a checkpoint records of the data, in ``meta["data"]``."""
    return {
        "train": dataset_fingerprint(runner.train_dataloader.dataset),
        "val": runner.val_loop and dataset_fingerprint(runner.val_dataloader.dataset),
        "held_out": any(dataset_cfg(runner.cfg, split).get("holdout") for split in SPLITS),
        "split_copies": bool(dataset_cfg(runner.cfg, "train").get("split_copies")),
    }


def _optimisers(cfg: Mapping[str, object]) -> list[str]:
    parts = nested_dicts(cfg.get("optim_wrapper"))
    return [type_name(part["optimizer"]) for part in parts if "optimizer" in part]


def require_same_run(runner: Runner, checkpoint: Checkpoint) -> None:
    meta, source = checkpoint.meta, checkpoint.source
    if "optimizer" not in checkpoint.contents or "iter" not in meta:
        raise UserError(f"{source} has no optimiser state; resume an epoch_N.pth. {_START_ANEW}")
    for split, name in ("train", "training"), ("val", "validation"):
        before, now = (meta.get("data") or {}).get(split), runner.facts["data"][split]
        if before and now and before != now:
            raise UserError(
                f"{source} is from a run on other {name} data, whose scores cannot be compared "
                f"with this one's. {_START_ANEW}"
            )
    before, now = _optimisers(plain_settings(meta.get("cfg"))), _optimisers(runner.cfg)
    if before and now and before != now:
        raise UserError(f"{source} holds the state of {before[0]}, not {now[0]}. {_START_ANEW}")
    if (size := meta.get("image_size")) and not runner.facts["image_size"]:
        if input_size(runner.cfg) != (size, size):
            raise UserError(f"{source} was trained with --image-size {size}; add that.")
        runner.facts["image_size"] = size


def _flatten(schedulers: dict | Sequence | None) -> list:
    if isinstance(schedulers, dict):
        return [scheduler for group in schedulers.values() for scheduler in group]
    return list(schedulers or ())


def _optimiser_settings(groups: Sequence[dict[str, Any]]) -> list[list]:
    return [[plain_data(g.get(f"initial_{key}", g.get(key))) for key in _NUMBERS] for g in groups]


def _scheduler_settings(states: Sequence[dict[str, Any]]) -> list[dict]:
    """Without what changes as the run goes on."""
    moving = ("last_step", "best", "num_bad_epochs", "cooldown_counter")
    return [
        plain_data({k: v for k, v in state.items() if k[0] != "_" and k not in moving})
        for state in states
    ]


def _replay_schedule(runner: Runner) -> list[dict[str, Any]]:
    """Step the new schedule to where the run stands. Returns each group's settings there."""
    schedulers, length = _flatten(runner.param_schedulers), len(runner.train_dataloader)
    runner.optim_wrapper._global_step = runner.iter  # Or mmengine warns that no step was taken.
    for step in range(1, runner.iter + 1):
        for scheduler in schedulers:
            if not scheduler.by_epoch or step % length == 0:
                scheduler.step()
    groups = runner.optim_wrapper.param_groups
    return [{key: value for key, value in group.items() if key != "params"} for group in groups]


def resume_run(runner: Runner, checkpoint: dict[str, Any], source: str) -> None:
    """Restore the position, seed, optimiser and schedule; the weights are loaded already.

    If the length, rate or schedule has changed, the run goes on from the same epoch on the new one.
    """
    meta, loop, length = checkpoint["meta"], runner.train_loop, len(runner.train_dataloader)
    saved_shape = meta.get("epoch_length", length), meta.get("max_iters", runner.max_iters)
    loop._epoch, loop._iter = meta["epoch"], meta["iter"] * length // saved_shape[0]
    if meta.get("seed") is not None:
        own_rank = runner.rank if runner._randomness_cfg.get("diff_rank_seed") else 0
        runner._seed = meta["seed"] + own_rank
        # The sampler was built before the seed was known.
        for sampler in (runner.train_dataloader.sampler, runner.train_dataloader.batch_sampler):
            sampler = getattr(sampler, "sampler", sampler)
            if hasattr(sampler, "seed"):
                sampler.seed = meta["seed"]
    if "message_hub" in checkpoint:
        runner.message_hub.load_state_dict(checkpoint["message_hub"])

    settings, state = [], checkpoint["optimizer"]
    schedulers, states = (
        _flatten(runner.param_schedulers),
        _flatten(checkpoint.get("param_schedulers")),
    )
    groups = runner.optim_wrapper.optimizer.param_groups
    if [len(g["params"]) for g in groups] != [len(g["params"]) for g in state["param_groups"]]:
        raise UserError(f"{source} is from a run that trained other parameters. {_START_ANEW}")
    if (
        saved_shape == (length, runner.max_iters)
        and _optimiser_settings(state["param_groups"]) == _optimiser_settings(groups)
        and _scheduler_settings(states) == _scheduler_settings([s.state_dict() for s in schedulers])
    ):
        for scheduler, saved in zip(schedulers, states, strict=True):
            scheduler.load_state_dict(saved)
    else:
        settings = _replay_schedule(runner)
        runner.logger.info("The run goes on at this command's length and learning rate.")
    if not hasattr(runner.optim_wrapper, "loss_scaler"):
        state.pop("loss_scaler", None)
    runner.optim_wrapper.load_state_dict(state)
    for group, current in zip(runner.optim_wrapper.param_groups, settings, strict=False):
        group.update(current)
    runner.logger.info(f"Resumed {source} at epoch {runner.epoch}, step {runner.iter}.")
