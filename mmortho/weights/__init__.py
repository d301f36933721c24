"""Reading checkpoints safely, and fitting them to a model."""

from .fitting import load_backbone, load_model
from .reading import Checkpoint, read_checkpoint
from .writing import FORMAT_VERSION, plain_data

__all__ = [
    "FORMAT_VERSION",
    "Checkpoint",
    "load_backbone",
    "load_model",
    "plain_data",
    "read_checkpoint",
]
