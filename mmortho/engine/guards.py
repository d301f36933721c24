"""Hooks that keep a run's checkpoints usable."""

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..errors import UserError
from ..weights import FORMAT_VERSION, plain_data

# In float16 an overflow now and then is normal: the loss scaler skips that step.
_SCALER_PATIENCE = 10


def _diverged(runner: Runner, what: str) -> UserError:
    return UserError(
        f"{what} at step {runner.iter + 1}, so training has stopped; the checkpoints so far are "
        "kept. Lower the learning rate (--cfg-options optim_wrapper.optimizer.lr=...), clip the "
        "gradients (optim_wrapper.clip_grad.max_norm=10), or leave out --amp."
    )


class DivergenceHook(Hook):
    """Stops a run whose loss is not finite, and never lets such weights replace a checkpoint."""

    priority = "VERY_HIGH"
    _bad_steps = 0

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: object = None, outputs: dict | None = None
    ) -> None:
        loss = torch.as_tensor((outputs or {}).get("loss", 0.0))
        self._bad_steps = 0 if loss.isfinite().all() else self._bad_steps + 1
        scaler = getattr(runner.optim_wrapper, "loss_scaler", None)
        if self._bad_steps > (_SCALER_PATIENCE if scaler and scaler.is_enabled() else 0):
            raise _diverged(runner, "The loss is NaN or infinite")

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if not all(tensor.sum().isfinite() for tensor in checkpoint["state_dict"].values()):
            raise _diverged(runner, "The weights are NaN or infinite")


class PlainCheckpointHook(Hook):
    """Reduces a checkpoint to tensors and plain data, which ``weights_only`` loads anywhere."""

    priority = "LOWEST"

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        info = checkpoint["message_hub"]["runtime_info"]
        info.pop("cfg", None)  # The meta has it.
        checkpoint["message_hub"].update(log_scalars={}, resumed_keys=dict.fromkeys(info, True))
        checkpoint["state_dict"] = {k: v.contiguous() for k, v in checkpoint["state_dict"].items()}
        checkpoint["meta"].get("dataset_meta", {}).pop("source", None)  # The config has it.
        checkpoint["meta"].update(
            mmortho_format=FORMAT_VERSION,
            epoch_length=len(runner.train_dataloader),
            max_iters=runner.max_iters,
            **runner.facts,
        )
        checkpoint.update(plain_data(checkpoint))
