"""Answers ``pkgutil has no attribute 'find_loader'`` on Python 3.14, and keeps the answer true.

The hosts ask whether mmcv's ops are compiled. With our stand-in in place they would hear yes.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from .ext_finder import has_compiled_ext

ASKERS = (
    "mmengine.utils.dl_utils.misc",
    "mmengine.utils.dl_utils",
    "mmengine.model.utils",
    "mmcv.utils.ext_loader",
)
# These ask only whether they may import DCN's classes, to give its offsets their own rate.
DCN_ASKERS = (
    "mmengine.optim.optimizer.default_constructor",
    "mmseg.engine.optimizers.force_default_constructor",
)


def _has_mmcv() -> bool:
    return find_spec("mmcv") is not None


def _has_compiled_ops() -> bool:
    return _has_mmcv() and has_compiled_ext(import_module("mmcv"))


def answer_op_checks(asker: ModuleType) -> None:
    for name in ("mmcv_full_available", "check_ops_exist"):
        if hasattr(asker, name):
            setattr(asker, name, _has_mmcv if asker.__name__ in DCN_ASKERS else _has_compiled_ops)
