"""The small models of tests/bench/ops.cpp, in PyTorch."""

import torch
from torch import Tensor, nn


class InvertedResidual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        wide = 6 * channels
        super().__init__(
            *(nn.Conv2d(channels, wide, 1, bias=False), nn.BatchNorm2d(wide), nn.ReLU6(inplace=True)),
            *(nn.Conv2d(wide, wide, 3, padding=1, groups=wide, bias=False), nn.BatchNorm2d(wide), nn.ReLU6(inplace=True)),
            *(nn.Conv2d(wide, channels, 1, bias=False), nn.BatchNorm2d(channels)),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class ChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1)


class ConvNeXtBlock(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            *(nn.Conv2d(channels, channels, 7, padding=3, groups=channels), ChannelsLast(), nn.LayerNorm(channels)),
            *(nn.Linear(channels, 4 * channels), nn.GELU(), nn.Linear(4 * channels, channels)),
        )
        self.gain = nn.Parameter(torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + (self.gain * super().forward(x)).permute(0, 3, 1, 2)


def normalized_mlp(width: int) -> nn.Module:
    hidden = [layer for _ in range(2) for layer in (nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True))]
    return nn.Sequential(*hidden, nn.Linear(width, 10))


def model_named(name: str, x: Tensor) -> nn.Module | None:
    if name.endswith("on a million rows"):
        return nn.Embedding(1_000_000, 32, sparse=True)
    makers = {"+MobileNetV2 block": InvertedResidual, "+ConvNeXt block": ConvNeXtBlock, "+MLP with BatchNorm": normalized_mlp}
    return makers[name](x.shape[1]) if name in makers else None
