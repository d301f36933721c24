"""The focal loss, with mmcv's conventions."""

import torch
import torchvision
from torch import Tensor


def sigmoid_focal_loss(
    logits: Tensor, target: Tensor, weight: Tensor, gamma: float, alpha: float
) -> Tensor:
    """The unreduced loss of (N, C) logits. A ``target`` of C is background.

    ``weight`` is empty, or holds a factor for each class; background rows are left unweighted.
    """
    one_hot = target[:, None] == torch.arange(logits.shape[1], device=target.device)
    loss = torchvision.ops.sigmoid_focal_loss(logits.float(), one_hot.float(), alpha, gamma)
    if weight.numel():
        loss = loss * torch.cat([weight, weight.new_ones(1)])[target, None]
    return loss.to(logits.dtype)
