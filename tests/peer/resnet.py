"""The ResNet-18 of tests/bench/resnet.h, in PyTorch."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as f


def normalized_conv(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = normalized_conv(inputs, outputs, 3, 1 if inputs == outputs else 2)
        self.second = normalized_conv(outputs, outputs, 3, 1)
        self.shortcut = nn.Identity() if inputs == outputs else normalized_conv(inputs, outputs, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class ResNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = normalized_conv(3, 64, 7, 2)
        self.blocks = nn.Sequential(*(Block(*pair) for pair in pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512))))
        self.head = nn.Linear(512, 1000)

    def forward(self, images: Tensor) -> Tensor:
        x = f.max_pool2d(self.stem(images).relu_(), 3, 2, 1)
        return self.head(self.blocks(x).mean((2, 3)))


def training_step(model: nn.Module, images: Tensor, labels: Tensor, in_bf16: bool = False) -> Callable[[], Tensor]:
    """A step of SGD with momentum, in `channels_last`, which gives the loss."""
    model.to(memory_format=torch.channels_last)
    images = images.contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9, fused=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=in_bf16):
            loss = f.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step
