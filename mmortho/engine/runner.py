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
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIMIZERS, RUNNERS
from mmengine.runner import Runner
from torch import nn
from torch.utils.data import DataLoader

from ..data.sharing import forget_shared_reads
from ..errors import UserError, some_of
from ..files import claim
from ..hosts import cpu_distributed
from ..hosts.devices import make_current
from ..settings import Options, Run, configure
from ..settings.blame import blaming_the_config
from ..settings.parts import names_pretrained, nested_dicts, type_name
from ..speed import accelerate
from ..speed.compilation import compile_trunk
from ..speed.inference import freeze_for_inference
from ..speed.masks import predict_run_lengths
from ..weights import Checkpoint, load_model, read_checkpoint
from ..weights.class_layers import positions
from ..weights.latest import POINTER, latest_checkpoint
from .attention_rate import with_attention_rate
from .checkpoints import SafeCheckpointHook
from .fine_tuning import fine_tune_from
from .guards import DivergenceHook, PlainCheckpointHook
from .history import HistoryHook
from .repeatability import repeatable_kernels
from .resumption import describe_data, require_same_run, resume_run
from .schedule import cuts_warm_up, schedule_in_steps
from .signals import handling_stop_signals
from .train_loop import start_worker
from .work_folder import adopt_resumed_run, claim_a_name, locked

_OWN_DEPRECATIONS = ('"FileClient"', '"HardDiskBackend"')
_FOR_EACH_PARAMETER = ("paramwise_options -- ", " is skipped since its requires_grad=")
_NOT_FOR_TESTING = (
    "train_dataloader",
    "train_cfg",
    "optim_wrapper",
    "param_scheduler",
    "val_dataloader",
    "val_cfg",
    "val_evaluator",
)
_runs_in_this_process = count()


def config_to_build(run: Run) -> Config:
    """The run's config, with what only this process needs."""
    cfg, options = copy.deepcopy(run.cfg), run.options
    # mmengine keeps one log, message hub and visualiser by name, so runs would share them.
    if number := next(_runs_in_this_process):
        cfg.experiment_name = f"{cfg.get('experiment_name') or 'run'}{number + 1}"
    if cfg.get("visualizer"):
        cfg.visualizer.pop("name", None)
    if options.job == "test":
        assert options.checkpoint is not None
        cfg.merge_from_dict(dict.fromkeys(_NOT_FOR_TESTING))
        cfg.load_from, cfg.resume = options.checkpoint.source, False
    if options.tta:
        cfg.model = {**cfg.tta_model, "module": cfg.model}
    if run.extra_metric:
        given = cfg.test_evaluator
        cfg.test_evaluator = [*(given if isinstance(given, list) else [given]), run.extra_metric]
    return cfg


def _only_scores(run: Run) -> bool:
    """Whether nothing but COCO's scores will read the predictions."""
    cfg = run.cfg
    readers = nested_dicts([cfg.get("val_evaluator"), cfg.get("test_evaluator"), run.extra_metric])
    draws = (cfg.default_hooks.get("visualization") or {}).get("draw")
    hooks = {type_name(hook) for hook in cfg.get("custom_hooks") or ()} - {"EMAHook"}
    return not (draws or hooks) and {*map(type_name, readers)} <= {"CocoScores", "CocoMetric", ""}


@RUNNERS.register_module()
class SafeRunner(Runner):
    """mmengine's runner, sized to the data, accelerated, and safe with checkpoints.

    It reads these config keys besides mmengine's: ``accelerate`` (default True),
    ``attention_lr_mult``, ``longest_warm_up`` (as a share of the run), ``repeatable``,
    ``schedule_epochs`` (how many epochs ``param_scheduler`` was written for), ``test_precision``.
    """

    model: nn.Module
    options = Options()
    facts: dict[str, Any]  # What its checkpoints record beside the config
    config_file: Path | None = None
    _load_from: str | None
    _resume: bool
    _phase: ExitStack
    _training = False

    @classmethod
    def from_cfg(cls, cfg: Config | dict) -> "SafeRunner":
        """What a host's own script calls."""
        config = cfg if isinstance(cfg, Config) else Config(cfg)
        return cls.from_run(configure(Options(config, job="train")))

    @classmethod
    def from_run(cls, run: Run) -> "SafeRunner":
        make_current(run.device)
        runner = super().from_cfg(config_to_build(run))
        runner.cfg, runner.options = run.cfg, run.options
        runner.facts.update(
            image_size=run.image_size,
            detection_limit=run.detection_limit,
            pixel_range=run.pixel_range,
        )
        if _only_scores(run):
            predict_run_lengths(runner.model)
        runner.logger.handlers[0].setLevel(runner._console_level)
        for note in run.notes:
            runner.logger.info(note)
        runner.logger.info(f"The full config and the environment are logged in {runner.log_dir}")
        return runner

    def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
        logger = super().build_logger(*args, **kwargs)
        # Start-up logs some 500 lines. They go to the file only, until from_run is done.
        self._console_level = logger.handlers[0].level
        logger.handlers[0].setLevel(max(self._console_level, logging.WARNING))
        logger.handlers[0].addFilter(  # As do the optimiser's lines for each parameter.
            lambda record: not any(part in str(record.msg) for part in _FOR_EACH_PARAMETER)
        )
        # mmengine's own checkpoint hook triggers these two.
        logger.addFilter(lambda record: not str(record.msg).startswith(_OWN_DEPRECATIONS))
        return logger

    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        super().register_hooks(*args, **kwargs)
        self.history, self.facts = HistoryHook(), {"image_size": None}
        for hook in (DivergenceHook(), self.history, PlainCheckpointHook()):
            self.register_hook(hook)

    def dump_config(self) -> None:
        """Nothing yet: only a training run may replace the config in its work folder."""

    @property
    def bare_model(self) -> nn.Module:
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
        else:
            for module in model.modules():
                if hasattr(module, "fused"):
                    module.fused = False  # type: ignore[assignment]
        if self.distributed and model_wrapper_cfg is None and cpu_distributed.runs_on_cpu():
            return cpu_distributed.wrap_for_cpu(
                model, self.cfg.get("find_unused_parameters", False)
            )
        return super().wrap_model(model_wrapper_cfg, model)

    @staticmethod
    def build_dataloader(dataloader: dict | DataLoader, *args: Any, **kwargs: Any) -> DataLoader:
        if isinstance(dataloader, dict) and not dataloader.get("num_workers"):
            dataloader = {**dataloader, "persistent_workers": False}  # torch refuses the pair.
        with blaming_the_config("Could not build the data loader"):
            loader = Runner.build_dataloader(dataloader, *args, **kwargs)
        if not len(loader):
            raise UserError("A split has no batches: it is empty, or smaller than the batch size.")
        loader.worker_init_fn = partial(start_worker, loader.worker_init_fn)
        return loader

    def build_test_loop(self, loop: object) -> object:
        with blaming_the_config("Could not set up the test"):
            return super().build_test_loop(loop)

    def build_optim_wrapper(self, optim_wrapper: Any) -> OptimWrapper:
        optimizer = optim_wrapper.get("optimizer") if isinstance(optim_wrapper, dict) else None
        kind = optimizer.get("type") if isinstance(optimizer, dict) else None
        if isinstance(kind, str) and OPTIMIZERS.get(kind) is None:
            raise UserError(f"There is no optimiser called {kind}; SGD and AdamW are common ones.")
        longest = self.cfg.get("longest_warm_up")
        short = any(cuts_warm_up(s, longest, self.max_iters) for s in self._unbuilt_schedulers())
        if optimizer and short and "clip_grad" not in optim_wrapper:
            # With a short warm-up the first large gradients of the new heads can end in NaN.
            optim_wrapper = {**optim_wrapper, "clip_grad": {"max_norm": 10}}
            self.logger.info("This run is short, so its warm-up is cut and its gradients clipped.")
        if optimizer and (factor := self.cfg.get("attention_lr_mult")) is not None:
            optim_wrapper = with_attention_rate(optim_wrapper, self.bare_model, factor)
        return super().build_optim_wrapper(optim_wrapper)

    def _unbuilt_schedulers(self) -> list[ConfigDict]:
        given = self.param_schedulers
        given = [given] if isinstance(given, dict) and "type" in given else given
        return given if isinstance(given, list) and all(isinstance(s, dict) for s in given) else []

    def build_param_scheduler(self, scheduler: object) -> list | dict:
        if given := self._unbuilt_schedulers():
            length, longest = len(self.train_dataloader), self.cfg.get("longest_warm_up")
            scheduler = schedule_in_steps(given, length, self.max_iters, longest)
        return super().build_param_scheduler(scheduler)

    def _init_model_weights(self) -> None:
        if self._load_from:  # It replaces them, so nothing need be downloaded.
            for module in self.bare_model.modules():
                if names_pretrained(getattr(module, "init_cfg", None)):
                    module.init_cfg = None  # type: ignore[assignment]
        super()._init_model_weights()

    def _maybe_compile(self, target: str) -> None:
        # Compiling a whole detector's step, as mmengine would, does not finish.
        options = self.cfg.get("compile")
        if options or options == {}:
            compile_trunk(self.bare_model, **({} if options is True else options))

    @property
    def _saver(self) -> SafeCheckpointHook | None:
        return next((hook for hook in self.hooks if isinstance(hook, SafeCheckpointHook)), None)

    def load_or_resume(self) -> None:
        forget_shared_reads()
        if not self._training:
            super().load_or_resume()
            if (precision := self.cfg.get("test_precision", "fp32")) != "fp32":
                freeze_for_inference(self.bare_model, precision)
            return
        self.facts["data"] = describe_data(self)
        super().load_or_resume()
        if self.rank == 0:
            folder, source = Path(self.work_dir), self.cfg.filename
            claim(folder / POINTER, "run")
            self.history.curves = claim_a_name(folder / "curves.png")
            dump = claim_a_name(folder / f"{Path(source or 'config').stem}.py", keep=source)
            dump.write(self.cfg.pretty_text)
            self.config_file = dump.path
        self._phase.close()  # From here on, an error is no longer the config's.
        if self._saver:  # Until here nothing would be lost, so a signal may end the process.
            self._phase.enter_context(handling_stop_signals(self._saver.note_signal))

    def _load(self, checkpoint: Checkpoint, fine_tune: bool) -> None:
        loop = self._train_loop if self._training else self._test_loop
        dataset = getattr(getattr(loop, "dataloader", None), "dataset", None)
        classes = tuple(getattr(dataset, "metainfo", {}).get("classes") or ())
        known = checkpoint.classes
        if (
            not fine_tune
            and classes
            and known
            and positions(classes, known) != [*range(len(known))]
        ):
            raise UserError(
                f"{checkpoint.source} knows the classes {some_of(known, 5)}, but the data set is "
                f"set up with {some_of(classes, 5)}."
            )
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint.contents)
        if fine_tune:
            self.logger.info(fine_tune_from(checkpoint, self.bare_model, self.cfg, classes))
        else:
            self.logger.info(load_model(self.bare_model, checkpoint))
        self._has_loaded = True

    def load_checkpoint(self, filename: str, *_: object, **__: object) -> dict:
        checkpoint = self.options.checkpoint
        if checkpoint is None or checkpoint.source != filename:
            checkpoint = read_checkpoint(filename)
        self._load(checkpoint, fine_tune=self._training)
        return checkpoint.contents

    def resume(self, filename: str, *_: object, **__: object) -> None:
        self._resume, checkpoint = True, read_checkpoint(filename)
        if not self._training:  # A host's test script, given resume=True
            self._load(checkpoint, fine_tune=False)
            return
        require_same_run(self, checkpoint)
        self._load(checkpoint, fine_tune=False)
        resume_run(self, checkpoint.contents, filename)
        if self.rank == 0 and self._resumes_its_own_run():
            adopt_resumed_run(Path(self.work_dir), self._home, checkpoint.meta)

    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if self.rank or "://" in out_dir:  # Object stores write whole files anyway.
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        with claim(Path(out_dir, filename), "run").scratch() as scratch:
            super().save_checkpoint(str(scratch.parent), scratch.name, *args, **kwargs)

    def _resumes_its_own_run(self) -> bool:
        resumed = Path(self._load_from) if self._resume and self._load_from else None
        return resumed is not None and resumed.parent.resolve() == self._home.resolve()

    def _find_the_start(self) -> None:
        """A run that was stopped before its first save starts again as it did then."""
        self._home = self._saver.home(self.work_dir) if self._saver else Path(self.work_dir)
        asked = self.options.resume if self.options.overrides.get("resume", True) else False
        if asked is True or (not asked and self._resume and not self._load_from):
            asked = str(latest_checkpoint(self.work_dir, self._home) or "")
            if not asked:
                self._resume = False
                self.logger.info(f"{self._home} has no checkpoint, so the run starts afresh.")
        if asked:
            self._resume, self._load_from = True, str(asked)
        if any(self._home.glob("*.pth")) and not self._resumes_its_own_run():
            raise UserError(
                f"{self._home} already holds a run's checkpoints. Give a bare --resume to go on "
                "with that run, or choose another --work-dir."
            )

    def train(self) -> nn.Module:
        with ExitStack() as run:
            if self.rank == 0:
                run.enter_context(locked(Path(self.work_dir)))
            if self.cfg.get("repeatable") and get_device() == "cuda":
                run.enter_context(repeatable_kernels())
            self._find_the_start()
            self._training = True
            try:
                with ExitStack() as self._phase:
                    self._phase.enter_context(blaming_the_config("Could not set up the training"))
                    return super().train()
            finally:
                self._training = False
                with suppress(OSError):  # A full disk must not hide the error that it caused first.
                    self.history.draw()
