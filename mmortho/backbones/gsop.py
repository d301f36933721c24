"""Global second-order pooling (GSoP-Net1, arXiv 1811.12006), a baseline of the OrthoNets paper."""

from torch import Tensor, nn

from ..kernels.modes import at_least_float32, without_autocast

_VALUES_PER_ROW = 4


class GsopAttention(nn.Module):
    """``y = x * sigmoid(W rows(cov(reduce(x))))``, for (N, C, H, W).

    The covariance of the reduced channels is taken over positions. Each of its rows is normalised,
    and has a linear map of its own.

    Args:
        width: How many channels the covariance is taken of.
        sampling_stride: Take it over every n-th row and column of the map.
    """

    def __init__(self, in_channels: int, width: int = 128, sampling_stride: int = 1) -> None:
        super().__init__()
        self.sampling_stride = sampling_stride
        self.reduce = nn.Sequential(
            nn.ReLU(), nn.Conv2d(in_channels, width, 1), nn.BatchNorm2d(width), nn.ReLU()
        )
        self.rows = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.Conv2d(width, _VALUES_PER_ROW * width, (width, 1), groups=width),
            nn.Flatten(),
        )
        self.fc = nn.Linear(_VALUES_PER_ROW * width, in_channels)

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x[..., :: self.sampling_stride, :: self.sampling_stride]).flatten(2)
        with without_autocast(x):  # The sum over positions could overflow float16.
            centred = at_least_float32(reduced - reduced.mean(2, keepdim=True))
            covariance = centred @ centred.transpose(1, 2) / centred.shape[2]
        gates = self.fc(self.rows(covariance.to(x.dtype)[..., None])).sigmoid()
        return x * gates[..., None, None]

    def start_neutral(self) -> float:
        for parameter in self.fc.parameters():
            nn.init.zeros_(parameter)
        return 0.5
