"""The two ways to run a block's steps: by calling each module, or by fused kernels.

A backbone chooses once for each pass, and fuses only if nobody is watching any of its modules.
"""

from torch import Tensor, nn

from ..kernels.conv import finish, fused_conv, is_frozen_norm, is_ordinary_conv, takes_any_layout
from ..kernels.gate import lean_gate
from ..layers import ChannelGate, LowBand


class PlainSteps:
    """Every module is called, with one tensor, and what it returns is left as it is."""

    def call(self, module: nn.Module, x: Tensor) -> Tensor:
        return module(x if takes_any_layout(module) else x.contiguous())

    def finish(self, x: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
        x = x if residual is None else x + residual
        return x.relu() if relu else x

    def conv_norm(
        self,
        conv: nn.Module,
        norm: nn.Module,
        x: Tensor,
        residual: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        """``relu(norm(conv(x)) + residual)``."""
        return self.finish(self.call(norm, self.call(conv, x)), residual, relu)

    def attend(self, attn: nn.Module, x: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
        """``relu(attn(x) + residual)``."""
        return self.finish(self.call(attn, x), residual, relu)

    def project(self, shortcut: nn.Sequential, x: Tensor) -> Tensor:
        """An optional pool, a convolution and a norm."""
        return shortcut(x if takes_any_layout(shortcut[-2]) else x.contiguous())

    def split(self, wavelet: LowBand, x: Tensor) -> tuple[Tensor, Tensor]:
        """Z and LL."""
        return wavelet(x), wavelet.low_band(x)


class FusedSteps(PlainSteps):
    """Skips the modules that a kernel can stand for, and reuses the memory of spent maps."""

    def conv_norm(
        self,
        conv: nn.Module,
        norm: nn.Module,
        x: Tensor,
        residual: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        if not (isinstance(conv, nn.Conv2d) and is_ordinary_conv(conv)):
            return super().conv_norm(conv, norm, x, residual, relu)
        if is_frozen_norm(norm):
            return fused_conv(conv, x, norm, residual, relu)
        return finish(self.call(norm, fused_conv(conv, x)), residual, relu)

    def attend(self, attn: nn.Module, x: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
        is_gate = type(attn).forward is ChannelGate.forward
        if not (isinstance(attn, ChannelGate) and is_gate and attn.has_kernel(x)):
            return super().attend(attn, x, residual, relu)
        weights = attn.fc1.weight, attn.fc2.weight
        return lean_gate(x, attn.filters, *weights, residual, relu, overwrite=True)

    def project(self, shortcut: nn.Sequential, x: Tensor) -> Tensor:
        *pool, conv, norm = shortcut
        return self.conv_norm(conv, norm, pool[0](x) if pool else x)

    def split(self, wavelet: LowBand, x: Tensor) -> tuple[Tensor, Tensor]:
        return wavelet.split(x)


PLAIN, FUSED = PlainSteps(), FusedSteps()


class Block(nn.Module):
    """A block that says what it computes in terms of steps. Called by itself, it is plain."""

    def run(self, x: Tensor, steps: PlainSteps) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.run(x, PLAIN)
