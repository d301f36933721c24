"""Reading checkpoints safely, and fitting them to a model."""

from .loader import load_backbone, load_model, start_model
from .reader import Checkpoint, read_checkpoint
from .writer import FORMAT_VERSION, plain_data

__all__ = [
    "FORMAT_VERSION",
    "Checkpoint",
    "load_backbone",
    "load_model",
    "plain_data",
    "read_checkpoint",
    "start_model",
]
