"""Pictures of what the attention does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from torch import Tensor

from ..files import claim_all
from .observation import Observation

_FILTERS_SHOWN = 6


def _grid(rows: int, columns: int, width: float, height: float) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _show(axes: Axes, values: np.ndarray | Tensor, title: str, **style: Any) -> AxesImage:
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=9, parse_math=False)
    return axes.imshow(values, **style)


def _filters(seen: Observation) -> Figure:
    figure, grid = _grid(len(seen.filters), _FILTERS_SHOWN + 1, 1.7, 1.9)
    for row, (stage, bank) in zip(grid, seen.filters.items(), strict=True):
        for index, axes in enumerate(row[:-1]):
            channel = index * len(bank) // _FILTERS_SHOWN
            taps = bank[channel].reshape(-1, *bank.shape[-2:])[0]
            limit = float(taps.abs().max())
            _show(axes, taps, f"{stage}, channel {channel}", cmap="RdBu_r", vmin=-limit, vmax=limit)
        flat = bank.flatten(1)[:128]
        gram = flat @ flat.T
        limit = float(gram.max())
        title = f"Gram matrix, first {len(flat)}"
        _show(row[-1], gram, title, cmap="RdBu_r", vmin=-limit, vmax=limit)
    figure.suptitle(
        "Red is positive, blue negative. Only k² filters of k x k can all be orthogonal.", size=10
    )
    return figure


def _gates(seen: Observation) -> Figure:
    figure, grid = _grid(len(seen.gates), 1, 11, 1.8)
    for (axes,), (stage, gates) in zip(grid, seen.gates.items(), strict=True):
        # Each stage gets its own range: after a warm start the gates lie close to 0.5.
        spread = max(float((gates - 0.5).abs().max()), 1e-3)
        style = dict(cmap="RdBu_r", vmin=0.5 - spread, vmax=0.5 + spread, interpolation="nearest")
        figure.colorbar(axes.imshow(gates, aspect="auto", **style), label="gate")
        axes.set(ylabel=f"{stage}\nblock", yticks=range(0, len(gates), -(-len(gates) // 6)))
        if (gates == 0.5).all():
            note = "all 0.5: neutral since the warm start, as a frozen stage stays"
            axes.text(0.5, 0.5, note, ha="center", va="center", transform=axes.transAxes)
    grid[-1, 0].set_xlabel("channel")
    return figure


def _wavelet(seen: Observation) -> Figure:
    figure, grid = _grid(len(seen.bands), 4, 3, 3)
    for row, (stage, (low, detail)) in zip(grid, seen.bands.items(), strict=True):
        _show(row[0], seen.image, "input")
        panels = {
            "LL, mean over channels": low.mean(0),
            "|LH + HL|, mean over channels": detail.abs().mean(0),
            "attention, largest channel": detail.softmax(0).amax(0),
        }
        for axes, (title, values) in zip(row[1:], panels.items(), strict=True):
            figure.colorbar(_show(axes, values, f"{stage}: {title}", cmap="magma"), shrink=0.7)
    return figure


def _activation(seen: Observation) -> Figure:
    height, width = seen.image.shape[:2]
    figure, (row,) = _grid(1, len(seen.activations) + 1, 4, min(4 * height / width, 8) + 0.4)
    _show(row[0], seen.image, "input")
    for axes, (caption, heat) in zip(row[1:], seen.activations.items(), strict=True):
        axes.imshow(seen.image.mean(2), cmap="gray")
        _show(axes, heat, caption, cmap="inferno", alpha=0.6, vmin=0)
    return figure


def draw_explanation(seen: Observation, folder: Path, image: str) -> list[Path]:
    """Write the pictures that apply to this model, and return their paths."""
    pictures: dict[str, tuple[dict, Callable[[Observation], Figure]]] = {
        "filters": (seen.filters, _filters),
        "gates": (seen.gates, _gates),
        "wavelet": (seen.bands, _wavelet),
        "activation": (seen.activations, _activation),
    }
    plots = {folder / f"{name}.png": plot for name, (subject, plot) in pictures.items() if subject}
    for output, plot in zip(claim_all(plots, "explanation", [image]), plots.values(), strict=True):
        with output.scratch() as scratch:
            plot(seen).savefig(scratch, format="png", dpi=100)
    return list(plots)
