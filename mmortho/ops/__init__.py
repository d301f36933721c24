"""Detection operators in torch and torchvision. Nothing here needs an mm package."""

from .focal_loss import sigmoid_focal_loss
from .nms import nms, soft_nms
from .roi_align import roi_align, roi_align_backward

__all__ = ["nms", "roi_align", "roi_align_backward", "sigmoid_focal_loss", "soft_nms"]
