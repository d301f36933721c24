"""Served as ``mmcv._ext`` when no compiled one exists, so its imports must be absolute.

The names and arguments are those that ``mmcv.ops`` calls. As there, results go into the buffers.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

from mmortho import ops

nms = ops.nms


def unavailable(op: str) -> NoReturn:
    raise NotImplementedError(
        f"The mmcv op {op} has no stand-in in mmortho and needs compiled mmcv: "
        "pip uninstall mmcv-lite && pip install --no-build-isolation mmcv==2.1.0"
    )


def __getattr__(name: str) -> Callable[..., NoReturn]:
    # mmcv checks at import that every op exists, so only calling a missing one may fail.
    if name.startswith("_"):
        raise AttributeError(name)
    return lambda *args, **kwargs: unavailable(name)


def get_compiler_version() -> str:
    return "none (mmortho's stand-in)"


get_compiling_cuda_version = get_compiler_version


def softnms(boxes: Tensor, scores: Tensor, dets: Tensor, **options: Any) -> Tensor:
    kept, decayed = ops.soft_nms(boxes, scores, **options)
    dets[: len(kept), :4], dets[: len(kept), 4] = boxes[kept], decayed
    return kept


def _sampling(options: dict[str, Any]) -> tuple[float, int, bool]:
    if options["pool_mode"] == 0:
        unavailable("roi_align with pool_mode='max'")
    return options["spatial_scale"], options["sampling_ratio"], options["aligned"]


def _prefers_torchvision(x: Tensor) -> bool:
    if x.dtype not in (torch.float32, torch.float64):
        return False
    if torch.jit.is_tracing():  # The tracer fails on one autograd function inside another.
        return True
    # On a CPU ours is vectorised over channels, and a mask target has only one.
    return not torch.are_deterministic_algorithms_enabled() if x.is_cuda else x.shape[1] == 1


def roi_align_forward(x: Tensor, rois: Tensor, output: Tensor, *_: Tensor, **options: Any) -> None:
    align = torchvision.ops.roi_align if _prefers_torchvision(x) else ops.roi_align
    output.copy_(align(x, rois, tuple(output.shape[2:]), *_sampling(options)))


def roi_align_backward(grad: Tensor, rois: Tensor, *buffers: Tensor, **options: Any) -> None:
    grad_x = buffers[-1]
    grad_x.copy_(ops.roi_align_backward(grad, rois, grad_x.shape, *_sampling(options)))


def _fill_gradients(
    forward: Callable[..., Tensor],
    inputs: Sequence[Tensor],
    grad: Tensor,
    buffers: Sequence[Tensor],
) -> None:
    """Run ``forward`` again under autograd, and write each input's gradient to its buffer."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    with torch.enable_grad():
        output = forward(*leaves)
    gradients = torch.autograd.grad(output, leaves, grad.to(output.dtype), allow_unused=True)
    for buffer, gradient in zip(buffers, gradients, strict=True):
        if gradient is not None:
            buffer.copy_(gradient)


def sigmoid_focal_loss_forward(
    x: Tensor, target: Tensor, weight: Tensor, output: Tensor, **options: float
) -> None:
    output.copy_(ops.sigmoid_focal_loss(x, target, weight, **options))


def sigmoid_focal_loss_backward(
    x: Tensor, target: Tensor, weight: Tensor, grad_x: Tensor, **options: float
) -> None:
    def forward(logits: Tensor) -> Tensor:
        return ops.sigmoid_focal_loss(logits, target, weight, **options)

    _fill_gradients(forward, [x], torch.ones_like(x), [grad_x])


def _read_at(x: Tensor, height: int, width: int) -> Tensor:
    """DyHead passes maps larger than the output, and mmcv reads their first values as its own."""
    return x.flatten(1)[:, : x.shape[1] * height * width].reshape(*x.shape[:2], height, width)


def _deform(options: dict[str, Any]) -> Callable[..., Tensor]:
    """torchvision's deformable convolution, from the geometry as either DCN version spells it."""
    stride, padding, dilation = (
        (options[f"{v1}H"], options[f"{v1}W"])
        if "dH" in options
        else (options[f"{v2}_h"], options[f"{v2}_w"])
        for v1, v2 in (("d", "stride"), ("pad", "pad"), ("dilation", "dilation"))
    )

    def forward(*tensors: Tensor) -> Tensor:
        x, offset, weight, *v2 = (t if t.dtype == torch.float64 else t.float() for t in tensors)
        mask, bias = v2 or (None, None)
        bias = bias if options.get("with_bias") else None
        if mask is not None:
            geometry = zip(x.shape[2:], weight.shape[2:], stride, padding, dilation, strict=True)
            size = [(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in geometry]
            offset, mask = _read_at(offset, *size), _read_at(mask, *size)
        return torchvision.ops.deform_conv2d(
            x, offset, weight, bias, stride, padding, dilation, mask
        )

    return forward


def deform_conv_forward(*tensors: Tensor, **options: Any) -> None:
    x, weight, offset, output, _, _ = tensors
    output.copy_(_deform(options)(x, offset, weight))


def deform_conv_backward_input(*tensors: Tensor, **options: Any) -> None:
    x, offset, grad, grad_x, grad_offset, weight, _ = tensors
    forward = _deform(options)
    _fill_gradients(lambda *both: forward(*both, weight), [x, offset], grad, [grad_x, grad_offset])


def deform_conv_backward_parameters(*tensors: Tensor, **options: Any) -> None:
    x, offset, grad, grad_weight, _, _ = tensors
    forward = _deform(options)
    # The output is linear in the weight, so its gradient does not depend on the weight's value.
    weight = torch.zeros_like(grad_weight)
    _fill_gradients(lambda w: forward(x, offset, w), [weight], grad, [grad_weight])


def modulated_deform_conv_forward(*tensors: Tensor, **options: Any) -> None:
    x, weight, bias, _, offset, mask, output, _ = tensors
    output.copy_(_deform(options)(x, offset, weight, mask, bias))


def modulated_deform_conv_backward(*tensors: Tensor, **options: Any) -> None:
    x, weight, bias, _, offset, mask, _, *buffers, grad = tensors
    grad_x, grad_weight, grad_bias, grad_offset, grad_mask = buffers
    _fill_gradients(
        _deform(options),
        [x, offset, weight, mask, bias],
        grad,
        [grad_x, grad_offset, grad_weight, grad_mask, grad_bias],
    )


def _deformable_attention(shapes: Tensor) -> Callable[..., Tensor]:
    """mmcv's own torch version, which it takes by itself only on a CPU."""
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch as attend

    return lambda value, locations, weights: attend(value, shapes, locations, weights)


def ms_deform_attn_forward(*tensors: Tensor, im2col_step: int) -> Tensor:
    value, shapes, _, locations, weights = tensors
    return _deformable_attention(shapes)(value, locations, weights)


def ms_deform_attn_backward(*tensors: Tensor, im2col_step: int) -> None:
    value, shapes, _, locations, weights, grad, *buffers = tensors
    _fill_gradients(_deformable_attention(shapes), [value, locations, weights], grad, buffers)
