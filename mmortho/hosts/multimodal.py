"""Answers ``TypeError: NoneType takes no arguments`` when transformers 5 is merely installed.

mmpretrain's multimodal models subclass names that transformers 5 removed. mmdet imports
mmpretrain's models when it can, so the fault stops detection too.
"""

from importlib import import_module
from importlib.metadata import version
from typing import Any


def skip_broken_multimodal_models(dependency: Any) -> None:
    if not getattr(dependency, "WITH_MULTIMODAL", False):
        return
    # Late 4.x releases removed the same names.
    dependency.WITH_MULTIMODAL = int(version("transformers").partition(".")[0]) < 5 and hasattr(
        import_module("transformers.modeling_utils"), "apply_chunking_to_forward"
    )
