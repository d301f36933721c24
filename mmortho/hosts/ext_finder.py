"""Answers ``No module named 'mmcv._ext'``: mmdet imports ops that mmcv-lite lacks."""

import multiprocessing
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType


def has_compiled_ext(mmcv: ModuleType) -> bool:
    return PathFinder.find_spec("mmcv._ext", mmcv.__path__) is not None


class StandInFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "mmcv._ext":
            return None
        return spec_from_file_location(name, Path(__file__).with_name("ext_stand_in.py"))


def serve_missing_ext(mmcv: ModuleType) -> None:
    if has_compiled_ext(mmcv) or StandInFinder in sys.meta_path:
        return
    sys.meta_path.append(StandInFinder)  # type: ignore[arg-type]
    # A spawned worker imports mmdet while it unpickles its data set. It unpickles this table
    # first, so naming one of our functions there imports mmortho in time.
    multiprocessing.current_process()._config["mmortho"] = serve_missing_ext  # type: ignore[attr-defined]
