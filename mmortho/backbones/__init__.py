"""The networks, built on mmengine and mmcv.cnn so that every MM project can use them."""

from .aanet import AANet
from .base import StagedBackbone
from .cifar_mobilenet import CifarMobileNetV2
from .cifar_vgg import CifarVGG
from .fca_search import FcaNetSearch
from .named import CifarResNet, FcaNet, OrthoNet, WAResNet
from .resnet import AttentionResNet

__all__ = [
    "AANet",
    "AttentionResNet",
    "CifarMobileNetV2",
    "CifarResNet",
    "CifarVGG",
    "FcaNet",
    "FcaNetSearch",
    "OrthoNet",
    "StagedBackbone",
    "WAResNet",
]
