"""The options that say where a run happens, and those that only turn something on."""

import copy
import os
from pathlib import Path

from mmengine.config import Config, ConfigDict

from ..errors import UserError
from ..hosts.devices import choose_device
from ..speed import best_half_precision
from . import families
from .data import score_the_loaded_file, use_our_metric
from .parts import dataset_cfg, is_classifier, metrics, nested_dicts
from .run import Run


def choose_place(run: Run) -> None:
    """The launcher, the work folder and the device, which later steps depend on."""
    cfg, options = run.cfg, run.options
    if not isinstance(cfg.get("model"), dict):
        raise UserError(f"{cfg.filename} has no model, so it is only a part of a config.")
    if options.job == "model":
        return
    cfg.launcher = options.launcher or cfg.get("launcher", "none")
    # Under torchrun, ranks that did not know of each other would overwrite each other's files.
    if cfg.launcher == "none" and "TORCHELASTIC_RUN_ID" in os.environ:
        cfg.launcher = "pytorch"
    name = Path(cfg.filename or getattr(options.checkpoint, "source", "run")).stem
    cfg.work_dir = options.work_dir or cfg.get("work_dir") or str(Path("work_dirs", name))
    detects = (cfg.get("default_scope") or "mmdet") == "mmdet"
    choice = choose_device(options.device, detects, distributed=cfg.launcher != "none")
    run.device = choice.device
    run.notes.append(f"Device: {choice}")


def _set_mixed_precision(run: Run) -> None:
    precision = best_half_precision(run.device)
    if precision == "fp32":
        run.notes.append("This device has no native bfloat16, so --amp stays in float32.")
        return
    run.notes.append(f"Mixed precision: {precision}.")
    if run.options.job == "test":
        run.cfg.test_precision = precision
    elif precision == "fp16":
        run.cfg.optim_wrapper.type = "AmpOptimWrapper"
    else:
        run.cfg.optim_wrapper.type = "mmortho.BFloat16OptimWrapper"
        for key in ("loss_scale", "dtype"):
            run.cfg.optim_wrapper.pop(key, None)


def _set_test_time_flips(cfg: Config) -> None:
    """Use the config's own test-time augmentation, or else merge each image with its mirror."""
    dataset = dataset_cfg(cfg, "test")
    *steps, pack = copy.deepcopy(dataset.pipeline)
    merge = ConfigDict(type="AverageClsScoreTTA")
    if not is_classifier(cfg):
        if "tta_model" not in cfg and any(p.get("mask_head") for p in nested_dicts(cfg.model)):
            raise UserError("MMDetection's test-time augmentation does not merge masks.")
        most = max(families.box_limits(cfg).get("max_per_img", 0), 100)
        limits = dict(nms=dict(type="nms", iou_threshold=0.5), max_per_img=most)
        merge = ConfigDict(type="DetTTAModel", tta_cfg=limits)
        pack = dict(type="PackDetInputs")
    flips = [dict(type="RandomFlip", prob=prob) for prob in (1.0, 0.0)]
    flipping = [*steps, dict(type="TestTimeAug", transforms=[flips, [pack]])]
    dataset.pipeline = cfg.get("tta_pipeline", flipping)
    cfg.test_dataloader.collate_fn = dict(type="pseudo_collate")
    cfg.setdefault("tta_model", merge)


def _save_predictions(run: Run, path: str) -> None:
    cfg = run.cfg
    if path.endswith((".pkl", ".pickle")):
        dumper = "DumpResults" if is_classifier(cfg) else "DumpDetResults"
        run.extra_metric = dict(type="mmortho.PickledSamples", path=path, dumper=dumper)
    elif path.endswith(".json") and not is_classifier(cfg):
        use_our_metric(cfg, "test")
        score_the_loaded_file(run, "test")
        metrics(cfg, "test", "CocoScores")[0].outfile_prefix = path.removesuffix(".json")
    else:
        raise UserError(f"--out must end in .pkl, or in .json for a detector; got {path}.")


def set_switches(run: Run) -> None:
    cfg, options = run.cfg, run.options
    if options.amp:
        _set_mixed_precision(run)
    if options.seed is not None:
        cfg.randomness = {**(cfg.get("randomness") or {}), "seed": options.seed}
        cfg.repeatable = True
    if options.compile:
        cfg.compile = True
    if options.tta:
        _set_test_time_flips(cfg)
    if options.out:
        _save_predictions(run, options.out)
    if options.show or options.show_dir:
        cfg.default_hooks.pictures = dict(
            type="mmortho.PictureHook",
            folder=options.show_dir,
            wait_time=options.wait_time if options.show else None,
        )
