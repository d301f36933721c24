"""3x3 convolution by Winograd's F(4x4, 3x3), for wide float32 maps on a CPU.

``Y = A^T [(G g G^T) * (B^T d B)] A`` takes 36 multiplications for a 4x4 tile where the direct form
takes 144. cuDNN does this by itself; oneDNN does not. Each transform is one matrix product, and the
tiles go through in chunks that stay in cache.
"""

import math
from collections.abc import Iterator
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from .pages import new_map
from .products import product

# These points round several times less than the textbook 0, +-1, +-2.
_POINTS = (0.0, 0.625, -0.625, 1.5, -1.5)
_TILES_PER_CHUNK = 192


@cache
@torch.inference_mode(False)
def _transforms() -> tuple[Tensor, ...]:
    """``B^T``, ``G`` and ``A^T`` for flattened 2-D tiles, by Toom-Cook interpolation."""

    def evaluation(terms: int) -> Tensor:
        finite = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
        return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])

    with torch.device("cpu"):
        matrices = (evaluation(6).inverse().T, evaluation(3), evaluation(4).T)
        return tuple(torch.kron(m.contiguous(), m.contiguous()).float() for m in matrices)


def _chunks(batch: int, rows: int, columns: int) -> Iterator[tuple[slice, slice]]:
    """Slices of (image, tile row): several rows of a large map, or several small maps."""
    images = max(_TILES_PER_CHUNK // (rows * columns), 1)
    chunks_per_image = math.ceil(rows * columns / _TILES_PER_CHUNK)
    step = math.ceil(rows / chunks_per_image)
    for image in range(0, batch, images):
        for row in range(0, rows, step):
            yield slice(image, image + images), slice(row, min(row + step, rows))


def _tiles(x: Tensor, images: slice, rows: slice, border: int) -> Tensor:
    """Gather a chunk's tiles, each with ``border`` extra pixels a side, as (pixels, tiles * C)."""
    height, width = x.shape[2:]
    top, bottom = rows.start * 4 - border, rows.stop * 4 + border
    band = x[images, :, max(top, 0) : bottom].permute(0, 2, 3, 1)
    band = F.pad(band, (0, 0, border, -width % 4 + border, max(-top, 0), max(bottom - height, 0)))
    side = 4 + 2 * border
    tiles = band.unfold(1, side, 4).unfold(2, side, 4)
    return tiles.permute(4, 5, 0, 1, 2, 3).reshape(side * side, -1)


def transform_weight(weight: Tensor) -> Tensor:
    """(K, C, 3, 3) to (36, K, C)."""
    taps = weight.permute(2, 3, 0, 1).reshape(9, -1)
    return product(_transforms()[1], taps).view(36, *weight.shape[:2])


def convolve(x: Tensor, transformed: Tensor, bias: Tensor | None, relu: bool = False) -> Tensor:
    """``conv2d(x, weight, bias, padding=1)``, given ``transform_weight(weight)``."""
    (batch, channels, height, width), outputs = x.shape, transformed.shape[1]
    rows, columns = math.ceil(height / 4), math.ceil(width / 4)
    to_tiles, _, from_tiles = _transforms()
    y = new_map(x, (batch, outputs, height, width), torch.channels_last)
    pixels = y.permute(0, 2, 3, 1)
    for images, band in _chunks(batch, rows, columns):
        data = product(to_tiles, _tiles(x, images, band, border=1)).view(36, -1, channels)
        tiles = product(from_tiles, product(data, transformed.mT).view(36, -1)).view(-1, outputs)
        if bias is not None:
            tiles += bias
        if relu:
            tiles.relu_()
        tiles = tiles.view(4, 4, -1, band.stop - band.start, columns, outputs)
        tiles = tiles.permute(2, 3, 0, 4, 1, 5)
        target = pixels[images, band.start * 4 : band.stop * 4]
        if target.shape[1] % 4 or width % 4:
            target.copy_(tiles.flatten(3, 4).flatten(1, 2)[:, : target.shape[1], :width])
        else:
            target.view(tiles.shape).copy_(tiles)
    return y


def input_gradient(grad: Tensor, weight: Tensor) -> Tensor:
    return convolve(grad, transform_weight(weight.flip(2, 3)).mT, None)


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    (batch, channels, height, width), outputs = x.shape, grad.shape[1]
    to_tiles, to_taps, from_tiles = _transforms()
    total = x.new_zeros(36, outputs, channels)
    for images, band in _chunks(batch, math.ceil(height / 4), math.ceil(width / 4)):
        data = product(to_tiles, _tiles(x, images, band, border=1)).view(36, -1, channels)
        error = product(from_tiles.T, _tiles(grad, images, band, border=0)).view(36, -1, outputs)
        total += product(error.mT, data)
    return product(to_taps.T, total.view(36, -1)).view(3, 3, outputs, channels).permute(2, 3, 0, 1)
