"""Telling caffe-style ResNet weights from pytorch-style ones, which have the same keys and shapes.

The first put a block's stride in its 1x1 convolution, and take BGR pixels that are not scaled.
"""

import re
from dataclasses import dataclass
from pathlib import PurePath

from torch import nn

from ..errors import UserError

_PYTORCH_SOURCES = ("torchvision://", "hf://timm/", "mmcls://", "https://download.pytorch.org/")


@dataclass(frozen=True)
class Convention:
    """None is unknown."""

    style: str | None = None
    raw_pixels: bool | None = None

    @classmethod
    def of_file(cls, source: str, config: str) -> "Convention":
        """From the text of the config that the file holds, or else from its address."""
        if re.search(r"backbone['\"]?\s*[=:]", config):
            caffe = re.search(r"""\bstyle['"]?\s*[=:]\s*['"]caffe""", config)
            deviation = re.search(r"\bstd\s*=\s*[\[(]\s*([\d.]+)", config)
            raw_pixels = float(deviation[1]) == 1 if deviation else None
            return cls("caffe" if caffe else "pytorch", raw_pixels)
        if re.search(r"(?<![a-z])(caffe|msra)(?![a-z])", PurePath(source).name.lower()):
            return cls("caffe")
        return cls("pytorch", False) if source.startswith(_PYTORCH_SOURCES) else cls()

    @classmethod
    def of_model(cls, model: nn.Module) -> "Convention":
        deviation = getattr(getattr(model, "data_preprocessor", None), "std", None)
        raw_pixels = None if deviation is None else bool(deviation.flatten()[0] == 1)
        return cls(getattr(getattr(model, "backbone", model), "style", None), raw_pixels)

    def require(self, needed: "Convention", source: str) -> None:
        if {self.style, needed.style} == {"caffe", "pytorch"}:
            fault = f"holds {self.style}-style weights, but the backbone's style is {needed.style}"
        elif {self.raw_pixels, needed.raw_pixels} == {True, False}:
            pixels = "unscaled (caffe-style)" if self.raw_pixels else "normalised (pytorch-style)"
            fault = f"was trained on {pixels} pixels, which the data_preprocessor does not give"
        else:
            return
        raise UserError(
            f"{source} {fault}, so it would compute other features. Use a config of its kind; or "
            "a bare --pretrained, which picks weights that suit the config."
        )
