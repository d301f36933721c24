"""From a config and a command's options to the config that runs. Start at :mod:`.order`."""

from .config_files import build_model
from .order import configure
from .run import Options, Run

__all__ = ["Options", "Run", "build_model", "configure"]
