"""Training and testing: the runner, its loops and hooks, and fitting a config to a run."""

from .checkpoints import SafeCheckpointHook
from .filter_learning import FilterLearningHook
from .mixed_precision import BFloat16OptimWrapper
from .runner import SafeRunner
from .train_loop import ResumableLoop
from .val_loop import LossValLoop

__all__ = [
    "BFloat16OptimWrapper",
    "FilterLearningHook",
    "LossValLoop",
    "ResumableLoop",
    "SafeCheckpointHook",
    "SafeRunner",
]
