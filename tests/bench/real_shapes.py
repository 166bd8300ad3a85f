"""Reads tests/ops/real_shapes.txt, and makes the inputs that it describes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

GATES = {"lstm": 4, "gru": 3, "rnn": 1}


def cases() -> Iterator[tuple[str, str]]:
    """Each record's name, with each of its cases."""
    table = re.sub(r"(?m)^#.*\n", "", (Path(__file__).parents[1] / "ops/real_shapes.txt").read_text())
    for paragraph in table.strip().split("\n\n"):
        lines = paragraph.splitlines()
        for name in ", ".join(line for line in lines if not line.startswith(" ")).split(", "):
            yield from ((name, line.strip()) for line in lines if line.startswith(" "))


@dataclass
class Input:
    stored: Tensor  # contiguous
    order: list[int]  # which permutes it into the input, or one with longer or shorter rows
    shape: list[int]
    is_watched: bool

    def view(self) -> Tensor:
        x = self.stored.permute(self.order)[..., : self.shape[-1]].expand(self.shape)
        return x.detach().requires_grad_(self.is_watched)


def values(shape: list[int], words: list[str]) -> Tensor:
    def number(word: str, fallback: int) -> int:
        return int(words[words.index(word) + 1]) if word in words else fallback

    if "below" in words or "from" in words:
        return torch.randint(number("from", 0), number("below", number("from", 0) + 1), shape)
    x = torch.randn(shape)
    kinds = {
        "flags": lambda: x > 0,
        "positive": lambda: x.abs() + 0.5,
        "unit": lambda: (torch.randint(52, 972, shape) + 0.5) / 1024,  # few digits, so that both sides round alike at a kink
        "signs": lambda: x.sign() + 0.01 * x,
        "sorted": lambda: x.sort().values,
    }
    return next((make() for word, make in kinds.items() if word in words), x)


def make_input(text: str) -> Input:
    sizes, *words = text.split()
    shape = [int(size) for size in sizes.split("x")]
    last = 2 * shape[-1] if "sliced" in words else 1 if "by_row" in words else shape[-1]
    x = values([*shape[:-1], last], words)
    dims = list(range(len(shape)))
    layouts = {"transposed": dims[:-2] + dims[:-3:-1], "channels_last": [0, *dims[2:], 1], "heads": [0, 2, 1, 3]}
    layout = next((layouts[word] for word in words if word in layouts), dims)
    is_watched = x.is_floating_point() and "fixed" not in words
    return Input(x.permute(layout).contiguous(), [layout.index(d) for d in dims], shape, is_watched)


def make_inputs(name: str, case: str) -> list[Input]:
    inputs = [make_input(text) for text in case.split(", ")]
    if name in GATES:  # two layers both ways, as wide as the input
        batch, _, width = inputs[0].shape
        rows = GATES[name] * width
        inputs += [make_input(f"{batch}x4x{width}") for _ in range(2)]
        for size in (width, width, 2 * width, 2 * width):
            inputs += [make_input(text) for text in (f"{rows}x{size}", f"{rows}x{width}", f"{rows}", f"{rows}")]
    if name.removesuffix("_cell") in GATES:  # weights of the usual size, which do not saturate the gates
        for weight in inputs[4 if name in GATES else 3 :]:
            weight.stored *= weight.shape[-1] ** -0.5
    return inputs
