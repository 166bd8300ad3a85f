"""Every record of tests/ops in PyTorch, in f64. A record with no line here fails."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as f
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from parity.numerics import DISTRIBUTIONS, LINALG, with_noise
from parity.results import Result, compare, upstream_for, written

Op = Callable[..., Tensor]


def cell(kind: str) -> Op:
    def op(x: Tensor, h: Tensor, c: Tensor, *weights: Tensor) -> Tensor:
        if kind == "lstm":
            return torch.cat(torch.lstm_cell(x, (h, c), *weights), 1)
        return (torch.gru_cell if kind == "gru" else torch.rnn_tanh_cell)(x, h, *weights)

    return op


def sequence(kind: type[nn.RNNBase]) -> Op:
    """Two layers both ways. PyTorch refuses a length of 0, so that row runs for a step and is then put right."""

    def op(x: Tensor, lengths: Tensor, h: Tensor, c: Tensor, *weights: Tensor) -> Tensor:
        layer = kind(x.shape[2], h.shape[2], 2, bidirectional=True)
        named = dict(zip(layer.state_dict(), weights, strict=True))
        packed = pack_padded_sequence(x, lengths.clamp(min=1), True, False)
        first = [state.transpose(0, 1) for state in ((h, c) if kind is nn.LSTM else (h,))]
        output, last = torch.func.functional_call(layer, named, (packed, first if kind is nn.LSTM else first[0]))
        real = (lengths > 0).view(-1, 1, 1)
        states = [state.transpose(0, 1) for state in (last if kind is nn.LSTM else (last,))]
        parts = [pad_packed_sequence(output, True)[0] * real, *map(torch.where, [real, real], states, (h, c))]
        return torch.cat([part.flatten(1) for part in parts], 1)

    return op


def attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return f.scaled_dot_product_attention(query, keys, values, mask, scale=0.5)


def causal_attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, bias: Tensor) -> Tensor:
    allowed = mask & torch.ones(2, 4, dtype=torch.bool).tril(2)
    return f.scaled_dot_product_attention(query, keys, values, bias.where(allowed, -math.inf))


def packed_attention(query: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    parts = zip(query.split([4, 0, 1, 2], 1), keys.split([2, 1, 0, 3], 1), values.split([2, 1, 0, 3], 1), bias)
    return torch.cat([f.scaled_dot_product_attention(q, k, v, b[..., : k.size(1)], scale=0.5) for q, k, v, b in parts], 1)


def entropy(smoothing: float, reduction: str) -> Op:
    def op(x: Tensor, targets: Tensor, *layer: Tensor) -> Tensor:
        logits = f.linear(x, *layer) if layer else x
        return f.cross_entropy(logits, targets, ignore_index=1, label_smoothing=smoothing, reduction=reduction)

    return op


def consistency(first: Tensor, second: Tensor, targets: Tensor, *layer: Tensor) -> Tensor:
    p, q = ((f.linear(x, *layer) if layer else x).log_softmax(-1) for x in (first, second))
    entropies = [f.cross_entropy(x, targets, ignore_index=1, label_smoothing=0.2) for x in (p, q)]
    divergences = f.kl_div(p, q, reduction="none", log_target=True) + f.kl_div(q, p, reduction="none", log_target=True)
    return (entropies[0] + entropies[1]) / 2 + 0.75 * divergences.sum(-1)[targets != 1].mean()


def ctc(reduction: str) -> Op:
    return lambda x, *rest: f.ctc_loss(x.log_softmax(-1).transpose(0, 1), *rest, reduction=reduction)


def scatter(x: Tensor, index: Tensor, source: Tensor) -> Tensor:
    """A column at a time: within one call, PyTorch leaves open which of two for one place stays."""
    for k in range(index.shape[1]):
        x = x.scatter(1, index[:, k : k + 1], source[:, k : k + 1])
    return x


def rotary_embedding(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    a, b = x.unflatten(-1, (-1, 2, cosines.shape[-1])).unbind(-2)
    cosines, sines = cosines[:, None], sines[:, None]
    return torch.stack([a * cosines - b * sines, b * cosines + a * sines], -2).flatten(-3)


def rotary_by_positions(x: Tensor, positions: Tensor) -> Tensor:
    angles = (positions[:, None] * torch.arange(x.shape[-1] // 4)).to(x.dtype)
    return rotary_embedding(x, angles.cos(), angles.sin())


def scatter_reduce(reduction: str, include_self: bool) -> Op:
    return lambda x, index, source: x.scatter_reduce(0, index, source, reduction, include_self=include_self)


def segment_softmax(x: Tensor, segments: Tensor) -> Tensor:
    """PyTorch has none, so this is the usual composition."""
    empty = x.new_zeros(len(x) + 1, *x.shape[1:])
    greatest = empty.scatter_reduce(0, segments[:, None].expand_as(x), x.detach(), "amax", include_self=False)
    e = (x - greatest.index_select(0, segments)).exp()
    return e / empty.index_add(0, segments, e).index_select(0, segments)


def same_conv(stride: int) -> Op:
    def op(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        padding = [size // 2 for size in weight.shape[2:]]
        return (f.conv1d if x.dim() == 3 else f.conv2d)(x, weight, bias, stride, padding, 1, x.shape[1] // weight.shape[1])

    return op


def fixed_target(loss: Op) -> Op:
    return lambda x, target: loss(x, target if target.is_floating_point() else target.to(x.dtype) / 4)


SAME_NAME = """abs square sqrt rsqrt exp expm1 log log1p sin cos erf floor ceil round sign tanh sigmoid relu pow maximum
    minimum isnan isinf isfinite where max min matmul masked_select nonzero tan asin acos atan atan2 lgamma
    remainder searchsorted unique bincount cdist"""
FUNCTIONAL = "leaky_relu selu gelu silu mish softplus logsigmoid hardswish linear embedding mse_loss"
PLAIN_LOSSES = "mse_loss l1_loss binary_cross_entropy binary_cross_entropy_with_logits"
OPERATORS = {
    "add": ["+", "+ of integers", "+="],
    "sub": ["-", "-="],
    "mul": ["*", "* of equal shapes", "* by booleans", "*="],
    "div": ["/", "/="],
    "neg": ["- alone"],
    "eq": ["=="], "ne": ["!="], "lt": ["<", "< of floats"], "le": ["<="], "gt": [">"], "ge": [">="],
    "logical_and": ["&"], "logical_or": ["|"],
}
OPS: dict[str, Op] = {
    **{name: getattr(torch, name) for name in SAME_NAME.split()},
    **{name: getattr(f, name) for name in FUNCTIONAL.split()},
    **{f"operator{form}": getattr(torch, name) for name, forms in OPERATORS.items() for form in forms},
    **{f"matmul {form}": torch.matmul for form in ("of broadcast stacks", "of tiny matrices", "by a vector", "of a vector")},
    "operator+ to itself": lambda x: x + x,
    "operator- from a number": lambda x: 1 - x,
    "operator~": lambda x, _: ~x,
    "pow to a whole number": lambda x: x**3,
    "pow to the square": lambda x: x**2,
    "pow to a negative number": lambda x: x**-2,
    "pow to a fraction": lambda x: x**1.5,
    # By its recurrence, since near 0 the derivative of PyTorch's own has only about ten digits.
    "digamma": lambda x: (x + 20).digamma() - sum(1 / (x + k) for k in range(20)),
    "remainder of integers": torch.remainder,
    "floor_divide": lambda a, b: a.div(b, rounding_mode="floor"),  # torch.floor_divide has no derivative
    "floor_divide of integers": torch.floor_divide,
    "leaky_relu with slopes to learn": lambda x, slopes: f.prelu(x, slopes.flatten()),
    "hardsigmoid": lambda x: f.relu6(x + 3) / 6,  # PyTorch's own rounds its slope to f32
    "elu": lambda x: f.elu(x, 0.5),
    "gelu_tanh": lambda x: f.gelu(x, approximate="tanh"),
    "glu": lambda x: f.glu(x, 1),
    "allclose": lambda x: torch.tensor([x.allclose(x), (x == 1).allclose(x.isfinite() & (x != 0))]),
    "tril": lambda x: x.tril(3),
    "triu": lambda x: x.triu(1),
    "masked_fill": lambda x, mask: x.masked_fill(mask, 7),
    "clamp": lambda x: x.clamp(-0.5, 0.25),
    "clamp between tensors": torch.clamp,
    "clamp_min": lambda x: x.clamp_min(-0.5),
    "clamp_max": lambda x: x.clamp_max(0.25),
    "length_mask": lambda lengths: torch.arange(4) < lengths[:, None],
    "detach": lambda x: x.detach(),
    # Reductions
    "sum": lambda x: x.sum(-1),
    "sum of all": torch.sum,
    "sum of dimensions apart": lambda x: x.sum((0, 2), True),
    "sum of booleans": lambda x: x.sum(1),
    "mean": lambda x: x.mean(1),
    "norm": lambda x: x.norm(dim=1),
    "vector_norm": lambda x: torch.linalg.vector_norm(x, 3, 1),
    "vector_norm 1": lambda x: torch.linalg.vector_norm(x, 1, 1, True),
    "vector_norm infinity": lambda x: torch.linalg.vector_norm(x, math.inf, 1),
    "amax": lambda x: x.amax(1, True),
    "amin": lambda x: x.amin(-1),
    "stddev": lambda x: x.std(1, correction=0, keepdim=True),
    **{name: lambda x, name=name: getattr(x, name)(1) for name in ("any", "all", "logsumexp", "var", "prod")},
    **{name: lambda x, name=name: getattr(x, name)(1) for name in ("cumsum", "cumprod", "logcumsumexp", "argmax", "argmin")},
    "cumsum of booleans": lambda x: x.cumsum(-1),
    # Shapes and indices
    "reshape": lambda x: x.reshape(-1, 2),
    "flatten": lambda x: x.flatten(1),
    "squeeze": lambda x: x.squeeze(1),
    "unsqueeze": lambda x: x.unsqueeze(-2),
    "transpose": lambda x: x.transpose(0, -1),
    "permute": lambda x: x.permute(2, 0, 1),
    "expand": lambda x: x.expand(2, -1, 5, 4),
    "clone": lambda x: x.clone(memory_format=torch.contiguous_format),
    "contiguous": Tensor.contiguous,
    "cast": lambda x: (3 * x).long(),
    "slice": lambda x: x[:, 2:-3:4],
    "select": lambda x: x.select(1, -1),
    "unbind": lambda x: x.unbind(1)[2],
    "chunk": lambda x: x.chunk(4, 1)[3],
    "split": lambda x: x.split([5, 0, 14], 1)[2],
    "split by size": lambda x: x.split(8, 1)[2],
    "chunk in two": lambda x: torch.mul(*x.chunk(2, -1)),
    "cat": lambda a, b: torch.cat([a, b], 1),
    "stack": lambda a, b: torch.stack([a, b, a], 1),
    "flip": lambda x: x.flip(1, -1),
    "roll": lambda x: x.roll(-21, 1),
    "tile": lambda x: x.tile(2, 1, 3),
    "repeat_interleave": lambda x: x.repeat_interleave(3, 1),
    "diagonal": lambda x: torch.diagonal_copy(x, 1, 2, 1),
    "pad": lambda x: f.pad(x, (-1, 2, 1, -2), value=7),
    "pad of an image": lambda x: f.pad(x, (1, 1, 1, 1)),
    "pad of an image by reflection": lambda x: f.pad(x, (1, 1, 1, 1), "reflect"),
    "pad by reflection": lambda x: f.pad(x, (2, 3), "reflect"),
    "pad by replication": lambda x: f.pad(x, (2, 3), "replicate"),
    "pad in a circle": lambda x: f.pad(x, (2, 3), "circular"),
    "einsum of three": lambda *x: torch.einsum("bi, oij, bj -> ob", *x),
    "einsum with dots": lambda *x: torch.einsum("...k,...k,A", *x),
    "einsum of attention's scores": lambda *x: torch.einsum("bqhd,bkhd->bhqk", *x),
    "einsum of a trace": lambda x: torch.einsum("biji->b", x),
    "index_select": lambda x, index: x.index_select(1, index),
    "index_add": lambda x, index, source: x.index_add(1, index, source),
    "gather": lambda x, index: x.gather(1, index),
    "scatter": scatter,
    "scatter_add": lambda x, index, source: x.scatter_add(1, index, source[:, :2]),
    "scatter_reduce by sum": scatter_reduce("sum", False),
    "scatter_reduce by product": scatter_reduce("prod", True),
    "scatter_reduce by mean": scatter_reduce("mean", False),
    "scatter_reduce by mean with itself": scatter_reduce("mean", True),
    "scatter_reduce by maximum": scatter_reduce("amax", False),
    "scatter_reduce by minimum": scatter_reduce("amin", True),
    "segment_softmax": segment_softmax,
    "searchsorted from the right": lambda rows, values: torch.searchsorted(rows, values, right=True),
    "unique inverse": lambda x: x.unique(return_inverse=True)[1],
    "unique counts": lambda x: x.unique(return_counts=True)[1],
    "bincount with weights": lambda ids, weights: weights.new_zeros(9).index_add(0, ids, weights),  # its own has no gradient
    "cdist by city blocks": lambda a, b: torch.cdist(a, b, 1),
    "one_hot": lambda ids: f.one_hot(ids, 5),
    "multinomial of a certainty": lambda ids: torch.multinomial(f.one_hot(ids, 4).float(), 2, True),
    "sort": lambda x: x.sort(stable=True).values,
    "argsort": lambda x: x.argsort(1, True),
    "topk values": lambda x: x.topk(4).values,
    "topk indices": lambda x: x.topk(4).indices,
    "topk of the least": lambda x: x.topk(4, 1, False).values,
    "topk_log_softmax values": lambda x: x.log_softmax(-1).topk(4).values,
    "topk_log_softmax indices": lambda x: x.log_softmax(-1).topk(4).indices,
    # Networks
    "softmax": lambda x, mask: x.masked_fill(~mask, -math.inf).softmax(-1),
    "softmax along a middle dimension": lambda x: x.softmax(1),
    "softmax with no mask": lambda x: x.softmax(-1),
    "softmax down narrow columns": lambda x: x.softmax(1),
    "log_softmax along a middle dimension": lambda x: x.log_softmax(1),
    "log_softmax": lambda x: x.log_softmax(1),
    "log_softmax with a mask": lambda x, mask: x.masked_fill(~mask, -math.inf).log_softmax(1).where(mask, 0),
    "rotary_embedding": rotary_embedding,
    "rotary_embedding by fixed angles": rotary_by_positions,
    "layer_norm": lambda x, weight, bias: f.layer_norm(x, weight.shape, weight, bias),
    "rms_norm": lambda x, weight: f.rms_norm(x, weight.shape, weight, 0.1),
    **dict.fromkeys(["group_norm", "group_norm over many positions"], lambda x, w, b: f.group_norm(x, 2, w, b)),
    **dict.fromkeys(["batch_norm", "batch_norm over many positions"], lambda x, w, b: f.batch_norm(x, None, None, w, b, True)),
    "batch_norm by fixed moments": lambda x, w, b: f.batch_norm(x, torch.full_like(w, 0.5), torch.full_like(w, 2), w, b),
    # PyTorch's own gives the running moments no gradient; the layers suite compares with that.
    "batch_norm by running moments": lambda x, w, b, mean, var: ((x.mT - mean) / (var + 1e-5).sqrt() * w + b).mT,
    "normalize": lambda x: f.normalize(x, dim=-1),
    "cosine_similarity": f.cosine_similarity,
    "attention context": attention,
    "attention weights": lambda query, keys, _, mask: attention(query, keys, torch.eye(4).double(), mask),
    "scaled_dot_product_attention": causal_attention,
    "scaled_dot_product_attention with no options": f.scaled_dot_product_attention,
    "scaled_dot_product_attention of packed sequences": packed_attention,
    **{f"{kind}_cell": cell(kind) for kind in ("lstm", "gru", "rnn")},
    **{kind.__name__.lower(): sequence(kind) for kind in (nn.LSTM, nn.GRU, nn.RNN)},
    "conv1d": lambda *x: f.conv1d(*x, 2, 3, 2, 2),
    "conv2d": lambda *x: f.conv2d(*x, padding=1),
    "conv2d in groups": lambda *x: f.conv2d(*x, (1, 2), (1, 0), (2, 1), 2),
    **dict.fromkeys(["conv1d that keeps its size", "conv2d that keeps its size", "conv2d of single pixels"], same_conv(1)),
    "conv2d that halves its size": same_conv(2),
    "conv_transpose1d": lambda *x: f.conv_transpose1d(*x, 2, 3, 1, 2, 2),
    "conv_transpose2d": lambda *x: f.conv_transpose2d(*x, (1, 2), (1, 0), (0, 1), 2, (2, 1)),
    "max_pool1d": lambda x: f.max_pool1d(x, 3, 4, 1, 2),
    "max_pool2d": lambda x: f.max_pool2d(x, (3, 2), 2, (1, 0)),
    "max_pool2d in pairs": lambda x: f.max_pool2d(x, 2),
    "max_pool2d over the end": lambda x: f.max_pool2d(x, 4, ceil_mode=True),
    "avg_pool1d": lambda x: f.avg_pool1d(x, 3, padding=1, count_include_pad=False),
    "avg_pool2d": lambda x: f.avg_pool2d(x, (3, 2), 2, (1, 0)),
    "avg_pool2d over the end": lambda x: f.avg_pool2d(x, 4, ceil_mode=True),
    "interpolate": lambda x: f.interpolate(x, (7, 4)),
    "interpolate to twice the size": lambda x: f.interpolate(x, scale_factor=2),
    "interpolate linearly": lambda x: f.interpolate(x, scale_factor=(2, 0.5), mode="bilinear"),
    "interpolate linearly between the corners": lambda x: f.interpolate(x, None, 2, "bilinear", True),
    "interpolate by cubics": lambda x: f.interpolate(x, None, 2, "bicubic"),
    "interpolate by cubics between the corners": lambda x: f.interpolate(x, None, (2, 0.5), "bicubic", True),
    "pixel_shuffle": lambda x: f.pixel_shuffle(x, 2),
    "unfold": lambda x: f.unfold(x, 3, padding=1),
    "unfold with a stride": lambda x: f.unfold(x, 3, padding=1, stride=2),
    "grid_sample": lambda x, grid: f.grid_sample(x, grid, align_corners=False),
    "grid_sample up to the border": lambda x, grid: f.grid_sample(x, grid, "bilinear", "border", True),
    "grid_sample with reflection": lambda x, grid: f.grid_sample(x, grid, "bilinear", "reflection", False),
    "grid_sample of the nearest": lambda x, grid: f.grid_sample(x, grid, "nearest", "zeros", False),
    "adaptive_avg_pool2d to one": lambda x: f.adaptive_avg_pool2d(x, 1),
    "adaptive_avg_pool1d": lambda x: f.adaptive_avg_pool1d(x, 1),
    "adaptive_avg_pool2d": lambda x: f.adaptive_avg_pool2d(x, (2, 3)),
    # Losses
    **dict.fromkeys(["cross_entropy", "linear_cross_entropy"], entropy(0.1, "mean")),
    **dict.fromkeys(["cross_entropy summed", "linear_cross_entropy summed"], entropy(0, "sum")),
    "cross_entropy of each row": entropy(1, "none"),
    **dict.fromkeys(["consistency_loss", "linear_consistency_loss"], consistency),
    "linear_cross_entropy of each row": entropy(0.5, "none"),
    # And here it gives the class weights none.
    "cross_entropy with class weights": lambda x, t, w: f.cross_entropy(x, t, w.detach(), None, 1, label_smoothing=0.2),
    "cross_entropy against probabilities": lambda x, p: f.cross_entropy(x, p, label_smoothing=0.2),
    "nll_loss": lambda x, targets: f.nll_loss(x, targets, ignore_index=1),
    "kl_div": lambda x, p: f.kl_div(x, p, reduction="none"),
    "l1_loss": lambda x, target: f.l1_loss(x, target, reduction="sum"),
    "huber_loss": lambda x, target: f.huber_loss(x, target, "none", 0.5),
    "binary_cross_entropy": lambda p, target: f.binary_cross_entropy(p, target, reduction="none"),
    "binary_cross_entropy_with_logits": lambda x, target, weight: f.binary_cross_entropy_with_logits(
        x, target, reduction="none", pos_weight=weight.detach()
    ),
    "cross_entropy with class weights alone": lambda x, t, w: f.cross_entropy(x, t, w.detach()),
    "kl_div to a fixed target": fixed_target(lambda x, p: f.kl_div(x, p, reduction="sum") / x.numel()),
    "huber_loss to a fixed target": fixed_target(lambda x, target: f.huber_loss(x, target, delta=0.5)),
    **{f"{name} to a fixed target": fixed_target(getattr(f, name)) for name in PLAIN_LOSSES.split()},
    "ctc_loss": ctc("mean"),
    "ctc_loss of each row": ctc("none"),
    **LINALG,
    **DISTRIBUTIONS,
}
NO_GRADIENT_THERE = {"cross_entropy with class weights alone": 2, "cross_entropy with class weights": 2, "binary_cross_entropy_with_logits": 2}


def ops(programs: Path) -> Iterator[Result]:
    cases = written(programs, "ops")
    # The two draw other masks, so PyTorch is given Reel's. Its own dropout gives the scale.
    scale = f.dropout(torch.ones(1000, dtype=torch.float64), 0.25).max()
    kept = (cases["dropout"]["output"] != 0) * scale

    def dropped_attention(query: Tensor, keys: Tensor, values: Tensor, *rest: Tensor) -> Tensor:
        weights = causal_attention(query, keys, torch.eye(4).double(), *rest)
        return weights * kept.flatten()[: weights.numel()].view_as(weights) @ values

    dropping: dict[str, Op] = {"dropout": lambda x: x * kept, "dropout2d": lambda x: x * kept[..., None, None]}
    normal = cases["Normal rsample"]  # and so with the noise of a draw
    drawing = with_noise((normal["output"] - normal["input 0"]) / normal["input 1"])
    table = OPS | dropping | drawing | {"scaled_dot_product_attention with dropout": dropped_attention}
    for name, ours in cases.items():
        if name not in table:
            yield f"op {name}", False, "it has no line in ops.py"
            continue
        inputs = [ours.pop(f"input {k}") for k in range(sum(key.startswith("input") for key in ours))]
        y = table[name](*[x.requires_grad_(x.is_floating_point()) for x in inputs])
        theirs = {"output": y}
        ours.pop(f"gradient {NO_GRADIENT_THERE.get(name)}", None)
        if y.is_floating_point():
            y.backward(upstream_for(y))
            gradients = {f"gradient {k}": torch.zeros_like(x) if x.grad is None else x.grad for k, x in enumerate(inputs)}
            theirs |= {key: gradient for key, gradient in gradients.items() if key in ours}
        yield compare(f"op {name}", ours, theirs, 1e-10, 1e-14)
