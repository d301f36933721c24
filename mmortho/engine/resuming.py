"""Restoring a run's state from its checkpoint."""

from collections.abc import Sequence
from typing import Any

from ..errors import UserError


def _flatten(schedulers: Any) -> list:
    if isinstance(schedulers, dict):
        return [scheduler for group in schedulers.values() for scheduler in group]
    return list(schedulers or ())


def _rates(groups: Sequence[dict[str, Any]]) -> list[tuple]:
    return [(g.get("initial_lr", g["lr"]), g.get("weight_decay")) for g in groups[:1]]


def _replay_schedule(runner: Any) -> list[dict[str, Any]]:
    """Step the new schedule to where the run stands. Returns each group's settings there."""
    schedulers, length = _flatten(runner.param_schedulers), len(runner.train_dataloader)
    runner.optim_wrapper._global_step = runner.iter  # Or mmengine warns that no step was taken.
    for step in range(1, runner.iter + 1):
        for scheduler in schedulers:
            if not scheduler.by_epoch or step % length == 0:
                scheduler.step()
    groups = runner.optim_wrapper.param_groups
    return [{key: value for key, value in group.items() if key != "params"} for group in groups]


def resume_run(runner: Any, checkpoint: dict[str, Any], source: str) -> None:
    """Restore the position, seed, optimiser and schedule; the weights are loaded already.

    If the run's length or rate has changed, it goes on from the same epoch, on the new schedule.
    """
    meta, loop, length = checkpoint["meta"], runner.train_loop, len(runner.train_dataloader)
    if "optimizer" not in checkpoint or "iter" not in meta:
        raise UserError(
            f"{source} has no optimiser state to resume. Use an epoch_N.pth, or start from its "
            "weights with --cfg-options load_from=FILE."
        )
    if meta.get("image_size") and not runner.cfg.get("image_size"):
        raise UserError(f"{source} was trained with --image-size {meta['image_size']}; add that.")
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
    same_rates = _rates(state.get("param_groups", ())) == _rates(runner.optim_wrapper.param_groups)
    if (
        same_rates
        and saved_shape == (length, runner.max_iters)
        and "param_schedulers" in checkpoint
    ):
        states = _flatten(checkpoint["param_schedulers"])
        for scheduler, saved in zip(_flatten(runner.param_schedulers), states, strict=False):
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
