"""Every layer in PyTorch, in f64, with Reel's weights loaded strictly by name."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from parity.results import Result, compare, upstream_for, written


class TwoSteps(nn.LSTMCell):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x, super().forward(x))[0]


class GeneralAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.key = nn.Linear(4, 4, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.scaled_dot_product_attention(x.tanh(), self.key(x), x, scale=1)


PADDING = torch.arange(6) >= torch.tensor([[6], [2], [4]])
AHEAD = torch.ones(6, 6, dtype=torch.bool).triu(1)


class Multihead(nn.MultiheadAttention):
    def forward(self, x: Tensor) -> Tensor:
        own, _ = super().forward(x, x, x, attn_mask=AHEAD)
        return torch.cat([own, *super().forward(x, x.tanh(), x.tanh(), PADDING)], 2)


class Encoder(nn.TransformerEncoder):
    def __init__(self, first: bool) -> None:
        layer = nn.TransformerEncoderLayer(4, 2, 7, 0, "gelu" if first else "relu", 1e-5, True, first, not first)
        super().__init__(layer, 2, nn.LayerNorm(4, bias=False) if first else None, enable_nested_tensor=False)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x, src_key_padding_mask=PADDING) * ~PADDING[:, :, None]


class Decoder(nn.TransformerDecoder):
    def __init__(self, first: bool) -> None:
        layer = nn.TransformerDecoderLayer(4, 2, 7, 0, "gelu" if first else "relu", 1e-5, True, first, not first)
        super().__init__(layer, 2, nn.LayerNorm(4, bias=False) if first else None)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x, x.sin(), AHEAD, memory_key_padding_mask=PADDING)


LAYERS: dict[str, Callable[[], nn.Module]] = {
    "Linear": lambda: nn.Linear(4, 5),
    "Embedding": lambda: nn.Embedding(5, 2),
    "Dropout": lambda: nn.Dropout(1),
    "LayerNorm": lambda: nn.LayerNorm(4),
    "RMSNorm": lambda: nn.RMSNorm(4),
    "GroupNorm": lambda: nn.GroupNorm(2, 6),
    "BatchNorm 1d": lambda: nn.BatchNorm1d(4),
    "BatchNorm 2d": lambda: nn.BatchNorm2d(6, 0.01, 0.3),
    "Conv1d": lambda: nn.Conv1d(6, 2, 3, 2, 1, bias=False),
    "Conv2d": lambda: nn.Conv2d(6, 9, (3, 2), padding=(1, 0), dilation=2, groups=3),
    "ConvTranspose1d": lambda: nn.ConvTranspose1d(6, 2, 3, 3, output_padding=2),
    "ConvTranspose2d": lambda: nn.ConvTranspose2d(6, 4, 3, (2, 1), 1, groups=2),
    "RNNCell": lambda: nn.RNNCell(4, 5, nonlinearity="relu"),
    "GRUCell": lambda: nn.GRUCell(4, 5),
    "LSTMCell": lambda: TwoSteps(4, 5),
    "RNN": lambda: nn.RNN(4, 5, 2, batch_first=True, bidirectional=True),
    "RNN with relu": lambda: nn.RNN(4, 5, nonlinearity="relu", bias=False, batch_first=True),
    "GRU": lambda: nn.GRU(4, 5, 2, batch_first=True, bidirectional=True),
    "LSTM": lambda: nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True),
    "Attention": GeneralAttention,
    "MultiheadAttention": lambda: Multihead(4, 2, batch_first=True),
    "TransformerEncoder": lambda: Encoder(False),
    "TransformerEncoder with norm_first": lambda: Encoder(True),
    "TransformerDecoder": lambda: Decoder(False),
    "TransformerDecoder with norm_first": lambda: Decoder(True),
    "Sequential": lambda: nn.Sequential(nn.Linear(4, 5), nn.GELU(), nn.LayerNorm(5)),
}


def output_of(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x)[0] if isinstance(layer, nn.RNNBase) else layer(x)


def layers(programs: Path) -> Iterator[Result]:
    for name, ours in written(programs, "layers").items():
        layer = LAYERS[name]().to(torch.float64)
        weights = [key for key in ours if key.startswith("weight ")]
        layer.load_state_dict({key.removeprefix("weight "): ours.pop(key) for key in weights})
        x = ours.pop("input")
        y = output_of(layer, x.requires_grad_(x.is_floating_point()))
        y.backward(upstream_for(y))
        theirs = {"output": y, "output in evaluation": output_of(layer.eval(), x)}
        sources = [("the input", x), *layer.named_parameters()]
        theirs |= {f"gradient of {key}": source.grad for key, source in sources if source.requires_grad}
        theirs |= {f"then {key}": value for key, value in layer.state_dict().items()}
        yield compare(f"layer {name}", ours, theirs, 1e-10, 1e-14)
