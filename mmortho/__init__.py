"""OrthoNet, FcaNet and Wavelet-Attention backbones for MMDetection and MMPretrain.

Importing this package arms the mends in :mod:`mmortho.hosts`. It loads neither torch nor any mm
package until they are needed.
"""

from importlib import import_module
from typing import Any

from . import hosts
from .catalog import config_path
from .errors import UserError

__version__ = "0.2.0"
__all__ = ["Predictor", "UserError", "__version__", "config_path", "optimize", "predict"]

_LAZY = {"optimize": ".speed", "predict": ".deploy.predictor", "Predictor": ".deploy.predictor"}

hosts.install()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
