"""Keeping everything that counts epochs in proportion to a run of another length.

A scheduler's epochs may become fractions here. The runner turns them into steps.
"""

from mmengine.config import Config, ConfigDict

from ..errors import UserError
from .parts import nested_dicts, type_name
from .run import Run

MOMENTS = ("begin", "end", "T_max", "step_size")
LISTS_OF_MOMENTS = ("milestones", "periods")
_STRETCHABLE = ("Constant", "Cosine", "Linear", "MultiStep", "Poly", "QuadraticWarmup", "Step")
_HOOK_EPOCHS = ("switch_epoch", "num_last_epochs", "begin_epoch")
_LONGEST_WARM_UP = 0.2


def is_warm_up(scheduler: ConfigDict) -> bool:
    counts_steps = not scheduler.get("by_epoch", True) and "end" in scheduler
    return counts_steps and type_name(scheduler) == "LinearLR" and not scheduler.get("begin")


def _schedulers(cfg: Config) -> list[ConfigDict]:
    return [part for part in nested_dicts(cfg.get("param_scheduler")) if "type" in part]


def _stretch(scheduler: ConfigDict, factor: float) -> None:
    if not type_name(scheduler).startswith(_STRETCHABLE):
        raise UserError(f"--epochs cannot stretch {type_name(scheduler)}; edit param_scheduler.")
    for key in scheduler.keys() & MOMENTS:
        scheduler[key] *= factor
    for key in scheduler.keys() & LISTS_OF_MOMENTS:
        scheduler[key] = [moment * factor for moment in scheduler[key]]


def _count_epochs(cfg: Config, epochs: int) -> None:
    """Turn a config that counts iterations into one that counts ``epochs``."""
    for scheduler in _schedulers(cfg):
        if not is_warm_up(scheduler):
            _stretch(scheduler, epochs / cfg.train_cfg.max_iters)
            scheduler.by_epoch = True
    cfg.train_cfg = dict(type="mmortho.ResumableLoop", max_epochs=epochs, val_interval=1)
    if type_name(cfg.train_dataloader.get("sampler")) == "InfiniteSampler":
        cfg.train_dataloader.sampler.type = "DefaultSampler"
    if cfg.default_hooks.checkpoint:
        cfg.default_hooks.checkpoint.update(by_epoch=True, interval=1)
    if cfg.get("log_processor"):
        cfg.log_processor.by_epoch = True


def _stretch_the_rest(cfg: Config, factor: float) -> None:
    for hook in nested_dicts(cfg.get("custom_hooks")):
        for key in hook.keys() & _HOOK_EPOCHS:
            hook[key] = int(hook[key] * factor)
    loop, saver = cfg.train_cfg, cfg.default_hooks.checkpoint or {}
    for part, key in (loop, "val_interval"), (saver, "interval"):
        if factor < 1 and part.get(key, 1) > 1 and part.get("by_epoch", True):
            part[key] = max(int(part[key] * factor), 1)
    if loop.get("val_begin", 1) > 1:
        loop.val_begin = max(int(loop.val_begin * factor), 1)
    if changes := loop.get("dynamic_intervals"):
        loop.dynamic_intervals = [(int(epoch * factor), every) for epoch, every in changes]


def fit_schedule_to_epochs(run: Run) -> None:
    cfg, options = run.cfg, run.options
    if options.job != "train" or not cfg.get("train_cfg"):
        return
    if run.epochs and "max_epochs" not in cfg.train_cfg:
        _count_epochs(cfg, run.epochs)
    if "max_epochs" not in cfg.train_cfg:
        return
    written_for = run.preview().get("schedule_epochs")
    cfg.pop("schedule_epochs", None)
    if run.epochs:
        written_for = written_for or cfg.train_cfg.max_epochs
        cfg.train_cfg.max_epochs = run.epochs
    if written_for and (factor := run.preview().train_cfg.max_epochs / written_for) != 1:
        for scheduler in _schedulers(cfg):
            if scheduler.get("by_epoch", True):
                _stretch(scheduler, factor)
        _stretch_the_rest(cfg, factor)

    if written_for or options.data or options.batch_size:
        warm_ups = [n for n, scheduler in enumerate(_schedulers(cfg)) if is_warm_up(scheduler)]
        if not run.is_overridden(*(f"param_scheduler.{n}.end" for n in warm_ups)):
            cfg.setdefault("longest_warm_up", _LONGEST_WARM_UP)
