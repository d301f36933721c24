"""Validation that also reports the loss."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from mmengine.dist import all_gather_object
from mmengine.model import BaseModel
from mmengine.registry import LOOPS
from mmengine.runner import ValLoop, autocast
from mmengine.structures import BaseDataElement


def _at_input_scale(sample: BaseDataElement) -> BaseDataElement:
    """A test pipeline leaves the objects at the original size; the loss needs them resized."""
    if "gt_instances" not in sample:
        return sample
    sample = copy.deepcopy(sample)
    objects = sample.gt_instances
    objects.bboxes = objects.bboxes * objects.bboxes.new_tensor(sample.scale_factor).repeat(2)
    if "masks" in objects:
        objects.masks = objects.masks.resize(sample.img_shape)
    return sample


@LOOPS.register_module()
class LossValLoop(ValLoop):
    """Adds ``val_loss`` to the scores. The model stays in eval mode and its trunk runs once."""

    def run(self) -> dict[str, float]:
        runner = self.runner
        runner.call_hook("before_val")
        runner.call_hook("before_val_epoch")
        runner.model.eval()
        self._losses: list[tuple[float, int]] = []
        for index, batch in enumerate(self.dataloader):
            self.run_iter(index, batch)
        metrics = self.evaluator.evaluate(len(self.dataloader.dataset))
        if gathered := [pair for own in all_gather_object(self._losses) for pair in own]:
            losses, counts = zip(*gathered, strict=True)
            metrics["val_loss"] = float(np.average(losses, weights=counts))
        runner.call_hook("after_val_epoch", metrics=metrics)
        runner.call_hook("after_val")
        return metrics

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Sequence[dict]) -> None:
        self.runner.call_hook("before_val_iter", batch_idx=idx, data_batch=data_batch)
        model = getattr(self.runner.model, "module", self.runner.model)
        data = model.data_preprocessor(data_batch, False)
        inputs, samples = data["inputs"], data["data_samples"]
        with autocast(enabled=self.fp16):
            features = model.extract_feat(inputs)
            model.extract_feat = lambda _: features
            try:
                # A pipeline without LoadAnnotations brings no objects to take a loss against.
                if all("bboxes" in sample.get("gt_instances", ["bboxes"]) for sample in samples):
                    self._losses.append((self._loss(model, inputs, samples, idx), len(samples)))
                outputs = model(inputs, samples, mode="predict")
            finally:
                del model.extract_feat
        self.evaluator.process(data_samples=outputs, data_batch=data_batch)
        self.runner.call_hook(
            "after_val_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs
        )

    @staticmethod
    def _loss(
        model: BaseModel, inputs: torch.Tensor, samples: Sequence[BaseDataElement], seed: int
    ) -> float:
        # A detector samples boxes at random: draw the same each epoch, and leave training's state.
        with torch.random.fork_rng([inputs.device] if inputs.is_cuda else []):
            torch.default_generator.manual_seed(seed)
            if inputs.is_cuda:
                torch.cuda.manual_seed(seed)
            losses = model(inputs, [_at_input_scale(sample) for sample in samples], mode="loss")
        return float(model.parse_losses(losses)[0])
