"""The runner behind ``mmortho train`` and ``mmortho test``, and our configs' ``runner_type``."""

import copy
import logging
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict
from mmengine.device import get_device
from mmengine.registry import OPTIMIZERS, RUNNERS
from mmengine.runner import Runner
from torch import nn
from torch.utils.data import DataLoader

from ..data.sources import forget_shared_reads
from ..errors import UserError, some_of
from ..files import written_aside
from ..hosts import cpu_distributed
from ..speed import accelerate
from ..speed.compiling import compile_trunk
from ..speed.inference import freeze_for_inference
from ..weights import load_model, read_checkpoint
from .checkpoints import SafeCheckpointHook, latest_checkpoint, resume_from_latest
from .configuring import RunConfig, blaming_the_config, type_name, without_initial_weights
from .data_options import fit_to_data
from .guards import DivergenceHook, PlainCheckpointHook
from .history import HistoryHook
from .resuming import resume_run
from .schedule import cuts_warm_up, fit_schedule
from .train_loop import start_worker

_OWN_DEPRECATIONS = ('"FileClient"', '"HardDiskBackend"')
_runs_in_this_process = count()


def _use_safe_parts(cfg: Config) -> None:
    loop = cfg.get("train_cfg") or {}
    if type_name(loop) == "EpochBasedTrainLoop" or loop.get("by_epoch"):
        loop.pop("by_epoch", None)
        loop["type"] = "mmortho.ResumableLoop"
    cfg.default_hooks = cfg.get("default_hooks") or {}
    saver = cfg.default_hooks.setdefault(
        "checkpoint", ConfigDict(type="CheckpointHook", interval=1)
    )
    if saver and type_name(saver) == "CheckpointHook":
        saver["type"] = "mmortho.SafeCheckpointHook"


def _name_apart(cfg: Config) -> None:
    """mmengine keeps one log, message hub and visualiser by name, so runs would share them."""
    if number := next(_runs_in_this_process):
        cfg.experiment_name = f"{cfg.get('experiment_name') or 'run'}{number + 1}"
    if cfg.get("visualizer"):
        cfg.visualizer.pop("name", None)


@RUNNERS.register_module()
class SafeRunner(Runner):
    """mmengine's runner, sized to the data, accelerated, and safe with checkpoints.

    It reads these config keys besides mmengine's: ``accelerate`` (default True),
    ``schedule_epochs`` (how many epochs ``param_scheduler`` was written for) and
    ``test_precision``.
    """

    model: nn.Module
    _load_from: str | None
    _resume: bool
    _phase: ExitStack
    _training = False

    @classmethod
    def from_cfg(cls, cfg: Config | dict) -> "SafeRunner":
        config = copy.deepcopy(cfg if isinstance(cfg, Config) else Config(cfg))
        object.__setattr__(config, "__class__", RunConfig)
        if config.get("resume") and not config.get("load_from"):
            resume_from_latest(config)
        _name_apart(config)
        summary = fit_to_data(config)
        _use_safe_parts(config)
        if config.get("load_from"):
            without_initial_weights(config.model)
        if "tta_wrapper" in config:
            config.model = {**config.pop("tta_wrapper"), "module": config.model}
        runner = super().from_cfg(config)
        runner.logger.handlers[0].setLevel(runner._console_level)
        if summary:
            runner.logger.info(f"Data\n{summary}")
        runner.logger.info(f"The full config and the environment are logged in {runner.log_dir}")
        return runner

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        logger = super().build_logger(*args, **kwargs)
        # Start-up logs some 500 lines. They go to the file only, until from_cfg is done.
        self._console_level = logger.handlers[0].level
        logger.handlers[0].setLevel(max(self._console_level, logging.WARNING))
        # mmengine's own checkpoint hook triggers these two.
        logger.addFilter(lambda record: not str(record.msg).startswith(_OWN_DEPRECATIONS))
        return logger

    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        super().register_hooks(*args, **kwargs)
        self._history = HistoryHook()
        for hook in (DivergenceHook(), self._history, PlainCheckpointHook()):
            self.register_hook(hook)

    def dump_config(self) -> None:
        """Nothing yet: only a training run may replace the config in its work folder."""

    @property
    def bare_model(self) -> Any:
        model = self.model
        while hasattr(model, "module"):
            model = model.module  # type: ignore[assignment]
        return model

    def setup_env(self, env_cfg: dict) -> None:
        if self._launcher == "pytorch" and cpu_distributed.runs_on_cpu():
            cpu_distributed.join_cpu_group()
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if self.cfg.get("accelerate", True):
            accelerate(getattr(model, "module", model).to(get_device()))
        if self.distributed and model_wrapper_cfg is None and cpu_distributed.runs_on_cpu():
            return cpu_distributed.wrap_for_cpu(
                model, self.cfg.get("find_unused_parameters", False)
            )
        return super().wrap_model(model_wrapper_cfg, model)

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> DataLoader:
        if isinstance(dataloader, dict) and not dataloader.get("num_workers"):
            dataloader = {**dataloader, "persistent_workers": False}  # torch refuses the pair.
        with blaming_the_config("Could not build the data loader"):
            loader = Runner.build_dataloader(dataloader, *args, **kwargs)
        if not len(loader):
            raise UserError("A split has no batches: it is empty, or smaller than the batch size.")
        loader.worker_init_fn = partial(start_worker, loader.worker_init_fn)
        return loader

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        optimizer = optim_wrapper.get("optimizer") if isinstance(optim_wrapper, dict) else None
        kind = optimizer.get("type") if isinstance(optimizer, dict) else None
        if isinstance(kind, str) and OPTIMIZERS.get(kind) is None:
            raise UserError(f"There is no optimiser called {kind}; SGD and AdamW are common ones.")
        short = optimizer and cuts_warm_up(self._schedule_to_fit(), self.max_iters)
        if short and "clip_grad" not in optim_wrapper:
            # With a short warm-up the first large gradients of the new heads can end in NaN.
            optim_wrapper = {**optim_wrapper, "clip_grad": {"max_norm": 10}}
            self.logger.info("This run is short, so its warm-up is cut and its gradients clipped.")
        return super().build_optim_wrapper(optim_wrapper)

    def _schedule_to_fit(self) -> list[dict]:
        given = self.param_schedulers if "schedule_epochs" in self.cfg else None
        given = [given] if isinstance(given, dict) and "type" in given else given
        return given if isinstance(given, list) and all(isinstance(s, dict) for s in given) else []

    def build_param_scheduler(self, scheduler: Any) -> Any:
        if given := self._schedule_to_fit():
            length = len(self.train_dataloader)
            scheduler = fit_schedule(given, self.cfg.schedule_epochs, self.max_epochs, length)
        return super().build_param_scheduler(scheduler)

    def _maybe_compile(self, target: str) -> None:
        # Compiling a whole detector's step, as mmengine would, does not finish.
        options = self.cfg.get("compile")
        if options or options == {}:
            compile_trunk(self.bare_model, **({} if options is True else options))

    def load_or_resume(self) -> None:
        forget_shared_reads()
        super().load_or_resume()
        if self._training:
            self._phase.close()  # From here on, an error is no longer the config's.
            # Until here nothing would be lost, so a signal may end the process as usual.
            for hook in self.hooks:
                if isinstance(hook, SafeCheckpointHook):
                    self._phase.enter_context(hook.catching_signals())
        elif (precision := self.cfg.get("test_precision", "fp32")) != "fp32":
            freeze_for_inference(self.bare_model, precision)

    def load_checkpoint(self, filename: str, *_: Any, **__: Any) -> dict:
        checkpoint = read_checkpoint(filename)
        fine_tune = self._training and not self._resume
        loader = self._train_loop if self._training else self._test_loop
        dataset = getattr(getattr(loader, "dataloader", None), "dataset", None)
        classes = tuple(getattr(dataset, "metainfo", {}).get("classes") or ())
        if not fine_tune and classes and (checkpoint.classes or classes) != classes:
            raise UserError(
                f"{filename} knows the classes {some_of(checkpoint.classes or (), 5)}, but the "
                f"data set is set up with {some_of(classes, 5)}."
            )
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint.contents)
        self.logger.info(load_model(self.bare_model, checkpoint, fine_tune))
        self._has_loaded = True
        return checkpoint.contents

    def resume(self, filename: str, *_: Any, **__: Any) -> None:
        self._resume = True
        resume_run(self, self.load_checkpoint(filename), filename)

    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if self.rank or "://" in out_dir:  # Object stores write whole files anyway.
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        with written_aside(Path(out_dir, filename)) as scratch:
            super().save_checkpoint(out_dir, scratch.name, *args, **kwargs)

    def _resumes_its_own_run(self) -> bool:
        if not (self._resume and self._load_from):
            return self._resume
        latest = latest_checkpoint(self.work_dir)  # It lies elsewhere if the hook has an out_dir.
        homes = {Path(self.work_dir).resolve(), latest and latest.resolve().parent}
        return Path(self._load_from).resolve().parent in homes

    def train(self) -> nn.Module:
        work_dir = Path(self.work_dir)
        if any(work_dir.glob("*.pth")) and not self._resumes_its_own_run():
            raise UserError(
                f"{work_dir} already holds a run's checkpoints. Give a bare --resume to go on with "
                "that run, or choose another --work-dir."
            )
        source = Path(self.cfg.filename or "config")
        dump = work_dir / f"{source.stem}.py"
        keep = dump.exists() and (self._resume or (source.exists() and dump.samefile(source)))
        if self.rank == 0 and not keep:
            with written_aside(dump) as scratch:
                scratch.write_text(self.cfg.pretty_text, encoding="utf-8")
        self._training = True
        try:
            with ExitStack() as self._phase:
                self._phase.enter_context(blaming_the_config("Could not set up the training"))
                return super().train()
        finally:
            self._training = False
            with suppress(OSError):  # A full disk must not hide the error that it caused first.
                self._history.draw(self)
