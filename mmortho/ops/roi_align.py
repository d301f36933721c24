"""Average RoIAlign as a sparse weighted sum of pixels.

Each output bin is a weighted sum of rows of the (N * H * W, C) map, which ``embedding_bag``
computes with vector instructions. The backward is the same call on the transposed weights, so it is
deterministic on every device.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class _Sparse(NamedTuple):
    """A matrix by rows: row i has ``counts[i]`` consecutive entries of the other two."""

    counts: Tensor
    columns: Tensor
    weights: Tensor

    @property
    def starts(self) -> Tensor:
        return self.counts.cumsum(0, dtype=self.counts.dtype) - self.counts

    def times(self, dense: Tensor) -> Tensor:
        weights = self.weights.to(dense.dtype)
        return F.embedding_bag(
            self.columns, dense.detach(), self.starts, mode="sum", per_sample_weights=weights
        )

    def transposed(self, width: int) -> "_Sparse":
        order = self.columns.argsort(stable=True)
        rows = torch.repeat_interleave(self.counts, output_size=len(order))
        counts = torch.bincount(self.columns, minlength=width).to(rows.dtype)
        return _Sparse(counts, rows.index_select(0, order), self.weights.index_select(0, order))


def _axis_weights(start: Tensor, extent: Tensor, bins: int, length: int, ratio: int) -> _Sparse:
    """Along one axis, the weight of each pixel in each (RoI, bin): the mean of its samples."""
    step = (extent / bins)[:, None, None]
    samples = torch.full_like(step, ratio) if ratio > 0 else step.ceil()
    sample = torch.arange(max(int(samples.max()), 1), device=start.device)
    first = start[:, None, None] + torch.arange(bins, device=start.device)[:, None] * step
    position = first + (sample + 0.5) * step / samples.clamp(min=1)
    share = ((sample < samples) & (position >= -1) & (position <= length)) / samples.clamp(min=1)

    position = position.clamp(0, length - 1)
    low = position.long()
    fraction = position - low
    origin = low.amin(2, keepdim=True)
    low -= origin
    window = share.new_zeros(len(start), bins, int(low.max()) + 2)
    window.scatter_add_(2, low, share * (1 - fraction)).scatter_add_(2, low + 1, share * fraction)
    window = window.flatten(0, 1)
    row, offset = window.nonzero(as_tuple=True)
    counts = torch.bincount(row, minlength=len(window))
    return _Sparse(counts, origin.flatten()[row] + offset, window[row, offset])


def _bin_weights(
    rois: Tensor,
    shape: Sequence[int],
    size: Sequence[int],
    scale: float,
    ratio: int,
    aligned: bool,
) -> _Sparse:
    """The weight of each pixel in each (RoI, y, x): the outer product of the two axes' weights."""
    batch, _, height, width = shape
    rois = rois.detach().to(torch.promote_types(rois.dtype, torch.float32))
    if not (rois.isfinite().all() and rois[:, 0].min() >= 0 and rois[:, 0].max() < batch):
        raise ValueError(f"RoIs must be finite, with batch indices from 0 to {batch - 1}")
    corners = rois[:, 1:] * scale - (0.5 if aligned else 0)
    extent = corners[:, 2:] - corners[:, :2]
    if not aligned:
        extent = extent.clamp(min=1)
    across = _axis_weights(corners[:, 0], extent[:, 0], size[1], width, ratio)
    down = _axis_weights(corners[:, 1], extent[:, 1], size[0], height, ratio)
    index = torch.int32 if batch * height * width < 2**31 else torch.int64

    def per_bin(values: Tensor, view: tuple[int, int]) -> Tensor:
        return values.to(index).view(len(rois), *view).expand(-1, *size).flatten()

    def ranges(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """Concatenate ``range(start, start + count)``; also say which range each item is from."""
        owner = torch.repeat_interleave(counts)
        shift = starts - (counts.cumsum(0, dtype=index) - counts)
        steps = torch.arange(len(owner), dtype=index, device=owner.device)
        return steps + shift.index_select(0, owner), owner

    tall, wide = per_bin(down.counts, (-1, 1)), per_bin(across.counts, (1, -1))
    # Each bin expands to its pixel rows, and each of those to its pixels.
    y, bin_of_line = ranges(per_bin(down.starts, (-1, 1)), tall)
    first_x = per_bin(across.starts, (1, -1)).index_select(0, bin_of_line)
    x, line = ranges(first_x, wide.index_select(0, bin_of_line))
    image = per_bin(rois[:, 0], (1, 1)).index_select(0, bin_of_line)
    line_start = (image * height + down.columns.to(index).index_select(0, y)) * width
    pixels = line_start.index_select(0, line) + across.columns.to(index).index_select(0, x)
    line_weights = down.weights.index_select(0, y).index_select(0, line)
    return _Sparse(tall * wide, pixels, line_weights * across.weights.index_select(0, x))


def _pixel_rows(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).contiguous().view(-1, x.shape[1])


def _spread(weights: _Sparse, grad: Tensor, shape: Sequence[int]) -> Tensor:
    batch, channels, height, width = shape
    rows = weights.transposed(batch * height * width).times(_pixel_rows(grad))
    return rows.view(batch, height, width, channels).permute(0, 3, 1, 2)


class _RoIAlign(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: _Sparse, size: Sequence[int]) -> Tensor:
        ctx.weights, ctx.shape = weights, x.shape
        return weights.times(_pixel_rows(x)).view(-1, *size, x.shape[1])

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _spread(ctx.weights, grad.permute(0, 3, 1, 2), ctx.shape), None, None


def roi_align(
    x: Tensor,
    rois: Tensor,
    size: Sequence[int],
    scale: float = 1.0,
    ratio: int = 0,
    aligned: bool = True,
) -> Tensor:
    """Pool (R, 5) RoIs of (image, x1, y1, x2, y2) from ``x`` into (R, C, *size), channels last.

    ``scale`` maps RoIs to the map's pixels. ``ratio`` is the samples per bin side; 0 adapts it.
    """
    if not len(rois):
        return x.flatten()[:0].view(0, x.shape[1], *size)
    weights = _bin_weights(rois, x.shape, size, scale, ratio, aligned)
    return _RoIAlign.apply(x, weights, size).permute(0, 3, 1, 2)


def roi_align_backward(
    grad: Tensor, rois: Tensor, shape: Sequence[int], scale: float, ratio: int, aligned: bool
) -> Tensor:
    """The gradient of :func:`roi_align` for an input of ``shape``."""
    if not len(rois):
        return grad.new_zeros(shape)
    return _spread(_bin_weights(rois, shape, grad.shape[2:], scale, ratio, aligned), grad, shape)
