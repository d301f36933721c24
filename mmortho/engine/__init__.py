"""Training and testing: the runner, with its loops and hooks."""

from .checkpoints import SafeCheckpointHook
from .filter_learning import FilterLearningHook
from .frequency_search import FrequencyReportHook
from .mixed_precision import BFloat16OptimWrapper
from .pictures import PictureHook
from .runner import SafeRunner
from .train_loop import ResumableLoop
from .val_loop import LossValLoop

__all__ = [
    "BFloat16OptimWrapper",
    "FilterLearningHook",
    "FrequencyReportHook",
    "LossValLoop",
    "PictureHook",
    "ResumableLoop",
    "SafeCheckpointHook",
    "SafeRunner",
]
