"""What every backbone shares: stages, freezing, checkpointing and initialisation."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from mmengine.logging import print_log
from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint

from ..errors import UserError
from ..kernels.modes import is_unobserved, layout_of
from ..kernels.pages import in_layout
from ..layers import ChannelGate, WaveletAttention
from ..weights import load_backbone
from .steps import FUSED, PLAIN, Block, PlainSteps


class StagedBackbone(BaseModule):
    """A stem and the stages ``layer1``, ``layer2``, ...; returns a tuple of their outputs.

    Args:
        out_indices: The stages to return, counted from 0; by default all.
        frozen_stages: Freeze the stem (0) and this many stages; -1 freezes nothing.
        norm_eval: Keep BatchNorm's statistics fixed in training.
        with_cp: Recompute each block in the backward pass, to save memory.
        fused: Use the faster kernels whenever no hook, tracer or counter could tell.
        init_cfg: As in mmengine. ``Pretrained`` goes through :func:`mmortho.weights.load_backbone`.
    """

    init_cfg: Any
    is_init: bool
    # The layout of the outputs of a fused pass; None returns the input's.
    output_layout: torch.memory_format | None = None

    def __init__(
        self,
        num_stages: int,
        out_indices: Sequence[int] | None = None,
        frozen_stages: int = -1,
        norm_eval: bool = False,
        with_cp: bool = False,
        init_cfg: dict | list[dict] | None = None,
        fused: bool = True,
    ) -> None:
        super().__init__(init_cfg)
        out_indices = range(num_stages) if out_indices is None else out_indices
        if not out_indices or any(not -num_stages <= index < num_stages for index in out_indices):
            raise UserError(f"out_indices must be from 0 to {num_stages - 1}, got {out_indices}")
        if not -1 <= frozen_stages <= num_stages:
            raise UserError(f"frozen_stages must be from -1 to {num_stages}, got {frozen_stages}")
        self.num_stages = num_stages
        self.out_indices = tuple(index % num_stages for index in out_indices)
        self.frozen_stages = frozen_stages
        self.norm_eval = norm_eval
        self.with_cp = with_cp
        self.fused = fused

    def set_stages(self, stages: Sequence[Sequence[nn.Module]]) -> None:
        """Add the blocks of each stage, after the stem's modules."""
        self._stem_names = list(self._modules)
        for number, blocks in enumerate(stages, start=1):
            self.add_module(f"layer{number}", nn.Sequential(*blocks))
        for module in self.modules():
            if isinstance(module, ChannelGate | WaveletAttention):
                module.fused = self.fused
        self.train()

    @property
    def stages(self) -> list[nn.Sequential]:
        return [getattr(self, f"layer{index + 1}") for index in range(self.num_stages)]

    def forward_stem(self, x: Tensor, steps: PlainSteps) -> Tensor:
        for name in self._stem_names:
            x = getattr(self, name)(x)
        return x

    def _forward_stage(self, stage: nn.Sequential, x: Tensor, steps: PlainSteps) -> Tensor:
        recompute = self.with_cp and torch.is_grad_enabled()
        if steps is PLAIN and not recompute:
            return stage(x)
        for block in stage:
            run: Callable[[Tensor], Tensor] = block
            if steps is FUSED and isinstance(block, Block) and type(block).forward is Block.forward:
                run = partial(block.run, steps=steps)
            x = checkpoint(run, x, use_reentrant=False) if recompute else run(x)
        return x

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        inner = (module for module in self.modules() if module is not self)
        steps = FUSED if self.fused and is_unobserved(x, inner) and x.dim() == 4 else PLAIN
        if steps is FUSED:
            layout = self.output_layout or layout_of(x)
            if x.is_cpu:
                x = in_layout(x, torch.channels_last)
        x = self.forward_stem(x, steps)
        outputs = []
        for index, stage in enumerate(self.stages):
            x = self._forward_stage(stage, x, steps)
            if index in self.out_indices:
                outputs.append(in_layout(x, layout) if steps is FUSED else x)
        return tuple(outputs)

    def _frozen_modules(self) -> Iterator[nn.Module]:
        if self.frozen_stages >= 0:
            yield from (getattr(self, name) for name in self._stem_names)
            yield from self.stages[: self.frozen_stages]

    def train(self, mode: bool = True) -> "StagedBackbone":
        super().train(mode)
        for module in self._frozen_modules():
            module.eval().requires_grad_(False)
        if self.norm_eval:
            for module in self.modules():
                if isinstance(module, _BatchNorm):
                    module.eval()
        return self

    def init_from_scratch(self) -> None:
        """He initialisation. Attention layers, plugins and DCN's zero offsets keep their own."""
        for name, module in self.named_modules():
            if isinstance(module, nn.Conv2d) and not self.is_addition(name) and ".attn" not in name:
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def is_addition(self, name: str) -> bool:
        """Whether a module or tensor belongs to a plugin or to DCN, so a checkpoint may lack it."""
        return ".conv_offset" in name or any(
            name.startswith(f"layer{number}.{index}.{plugin}")
            for number, stage in enumerate(self.stages, start=1)
            for index, block in enumerate(stage)
            for plugins in getattr(block, "plugin_names", ())
            for plugin in plugins
        )

    def init_weights(self) -> None:
        if self.is_init:
            return
        steps: Any = self.init_cfg or []
        steps = [steps] if isinstance(steps, dict) else steps
        pretrained = [step for step in steps if step["type"] == "Pretrained"]
        if not pretrained:
            self.init_from_scratch()
        # mmengine would load a checkpoint that does not fit, with only a warning.
        original, self.init_cfg = self.init_cfg, [step for step in steps if step not in pretrained]
        try:
            super().init_weights()
        finally:
            self.init_cfg = original
        for step in pretrained:
            self.is_init = False  # A failed load must fail again, not pass as done.
            print_log(load_backbone(self, step["checkpoint"], step.get("prefix")), "current")
            self.is_init = True
