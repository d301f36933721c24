"""Recording how a run went, and drawing it."""

import time
from collections.abc import Mapping

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..files import Output

_MOST_POINTS = 400
_SECONDS_BETWEEN_DRAWINGS = 10  # The runner draws once more at the end.
_DRAWN_SCORES = ("mAP", "mAP_50", "top1", "top5", "mIoU")


def draw_curves(history: Mapping[str, list], output: Output) -> None:
    """Plot series of (epoch, value) in three panels: loss, learning rate and scores."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3.8))
    figure.subplots_adjust(left=0.05, right=0.99, bottom=0.13, top=0.92, wspace=0.22)
    panels = {
        "Loss": ["train_loss", "val_loss"],
        "Learning rate": ["lr"],
        "Validation scores": [name for name in history if name.endswith(_DRAWN_SCORES)],
    }
    for axes, (title, names) in zip(
        figure.subplots(1, 3, sharex=True), panels.items(), strict=True
    ):
        for name in filter(history.get, names):
            marker = "o" if name not in ("train_loss", "lr") or len(history[name]) == 1 else None
            axes.plot(*zip(*history[name], strict=True), marker=marker, markersize=4, label=name)
        axes.set(title=title, xlabel="epoch")
        axes.grid(alpha=0.3)
        if axes.lines and names != ["lr"]:
            axes.legend()
    with output.scratch() as scratch:
        figure.savefig(scratch, format="png", dpi=100)


class HistoryHook(Hook):
    """Keeps the curves in the message hub, so that they are saved and resumed with the weights."""

    curves: Output | None = None

    def before_train(self, runner: Runner) -> None:
        self.history: dict[str, list] = runner.message_hub.get_info("history") or {}
        runner.message_hub.update_info("history", self.history)
        self._losses: list[float] = []
        self._drawn_at = time.monotonic()

    def _add(self, name: str, runner: Runner, steps: int, value: float) -> None:
        self.history.setdefault(name, []).append(
            (steps / len(runner.train_dataloader), float(value))
        )

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: object = None, outputs: dict | None = None
    ) -> None:
        if not outputs or "loss" not in outputs:
            return
        self._losses.append(outputs["loss"].item())
        done = runner.iter + 1
        if done % max(runner.max_iters // _MOST_POINTS, 1) == 0:
            self._add("train_loss", runner, done, sum(self._losses) / len(self._losses))
            self._add("lr", runner, done, next(iter(runner.optim_wrapper.get_lr().values()))[0])
            self._losses.clear()

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        if not hasattr(self, "history"):  # Validation on its own
            return
        runner.message_hub.update_info("scored_at", runner.iter)
        for name, value in (metrics or {}).items():
            if name == "val_loss" or name.endswith(_DRAWN_SCORES):
                self._add(name, runner, runner.iter, value)
        if time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_DRAWINGS:
            self.draw()

    def draw(self) -> None:
        if self.curves and getattr(self, "history", None):
            draw_curves(self.history, self.curves)
            self._drawn_at = time.monotonic()
