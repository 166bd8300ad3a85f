"""Times each op beside eager PyTorch, at the shapes of tests/ops/real_shapes.txt, and lists the slowest first."""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

import torch
from real_shapes import Input, cases, make_inputs
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as f

from parity.ops import OPS, Op
from parity.results import compare
from peer.blocks import model_named

TARGET = 1.5
SECONDS_IN_A_ROUND = 0.004


def sequence(run: Callable[..., tuple[Tensor, ...]]) -> Op:
    """The rows are all as long, so nothing is packed."""

    def op(x: Tensor, _: Tensor, h: Tensor, c: Tensor, *weights: Tensor) -> Tensor:
        first = [state.transpose(0, 1).contiguous() for state in (h, c)]
        state = first if run is torch.lstm else first[0]
        output, *last = run(x, state, weights, True, 2, 0.0, torch.is_grad_enabled(), True, True)
        return torch.cat([output.flatten(1), *(each.transpose(0, 1).flatten(1) for each in last)], 1)

    return op


# Where the line for parity is not PyTorch at its best, or there is none. The results of the first group differ from Reel's.
DIFFERING: dict[str, Op] = {
    "dropout": lambda x: f.dropout(x, 0.25),
    "dropout2d": lambda x: f.dropout2d(x, 0.25),
    "Normal rsample": lambda mean, scale: torch.distributions.Normal(mean, scale).rsample(),
    "scatter": lambda x, index, source: x.scatter(1, index, source),  # each of two values for one place gets a gradient
    "+randn": torch.randn_like,
    "+Categorical sample": lambda x: torch.distributions.Categorical(logits=x).sample(),
}
FASTEST: dict[str, Op] = {
    "digamma": torch.digamma,
    "hardsigmoid": f.hardsigmoid,
    "operator+=": lambda a, b: (a * 1).add_(b),
    "operator-=": lambda a, b: (a * 1).sub_(b),
    "operator*=": lambda a, b: (a * 1).mul_(b),
    "operator/=": lambda a, b: (a * 1).div_(b),
    "argsort": lambda x: x.argsort(dim=1, descending=True, stable=True),
    "lstm": sequence(torch.lstm),
    "gru": sequence(torch.gru),
    "rnn": sequence(torch.rnn_tanh),
}


class Peer:
    """One case in PyTorch. As in ops.cpp, a model infers or takes a training step."""

    def __init__(self, name: str, inputs: list[Input]) -> None:
        self.inputs = [x.view() for x in inputs]
        self.watched = [x for x in self.inputs if x.requires_grad]
        self.model = model_named(name, self.inputs[0])
        self.op = self.model.eval() if self.model else (OPS | DIFFERING | FASTEST)[name]
        if self.model:
            kind = torch.optim.Adagrad if name.startswith("+Adagrad") else torch.optim.SGD
            self.optimizer = kind(self.model.parameters(), lr=1e-7)
        y = self.op(*self.inputs)
        self.has_backward = y.requires_grad
        self.upstream = torch.randn(y.shape)

    def forward(self) -> Tensor:
        return self.op(*self.inputs)

    def backward(self) -> tuple[Tensor | None, ...]:
        if not self.model:
            return torch.autograd.grad(self.forward(), self.watched, self.upstream, allow_unused=True)
        self.optimizer.zero_grad()
        for x in self.watched:
            x.grad = None
        self.forward().backward(self.upstream)
        self.optimizer.step()
        return tuple(x.grad for x in self.watched)

    def results(self) -> dict[str, Tensor]:
        output = self.forward()
        if self.model:
            self.model.train()
        gradients = zip(self.backward(), self.watched, strict=True) if self.has_backward else ()
        return {"output": output} | {f"gradient {k}": 0 * x if g is None else g for k, (g, x) in enumerate(gradients)}

    def seconds(self, with_backward: bool, repetitions: int) -> float:
        if self.model:
            self.model.train(with_backward)
        work = self.backward if with_backward else self.forward
        times = []
        with torch.set_grad_enabled(with_backward):
            for _ in range(repetitions + 1):
                start = time.perf_counter()
                work()
                times.append(time.perf_counter() - start)
        return sorted(times[1:])[repetitions // 2]


@dataclass
class Timing:
    ratio: float
    reel: float
    peer: float

    def __str__(self) -> str:
        return f"**{self.ratio:.2f}** ({1e3 * self.reel:.3g} / {1e3 * self.peer:.3g})"


class Bench:
    def __init__(self, args: argparse.Namespace, folder: str) -> None:
        self.args = args
        self.files = {"inputs_file": f"{folder}/inputs", "results_file": f"{folder}/results"}
        self.reel = subprocess.Popen([f"{args.program}-ops"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.disagreements: list[str] = []

    def ask(self, **request: object) -> float:
        assert self.reel.stdin and self.reel.stdout
        print(json.dumps(request), file=self.reel.stdin, flush=True)
        return float(self.reel.stdout.readline() or sys.exit(f"Reel failed at {request}"))

    def prepare(self, name: str, case: str) -> Peer:
        """Gives both sides the same inputs, and checks that they give the same results."""
        torch.manual_seed(0)
        inputs = make_inputs(name, case)
        peer = Peer(name, inputs)
        tensors = {f"input {k}": x.stored for k, x in enumerate(inputs)} | {"upstream": peer.upstream}
        save_file(tensors | (dict(peer.model.state_dict()) if peer.model else {}), self.files["inputs_file"])
        layouts = [{"order": x.order, "shape": x.shape, "is_watched": x.is_watched} for x in inputs]
        self.ask(name=name, inputs=layouts, has_backward=peer.has_backward, threads=self.args.threads, **self.files)
        if name not in DIFFERING:
            _, agrees, detail = compare(name, load_file(self.files["results_file"]), peer.results(), 1e-3, 1e-6)
            if not agrees:
                self.disagreements.append(f"{name} at {case}: {detail}")
        return peer

    def time(self, peer: Peer, with_backward: bool) -> Timing:
        repetitions = max(1, min(15, round(SECONDS_IN_A_ROUND / peer.seconds(with_backward, 1))))
        rounds = [
            (self.ask(with_backward=with_backward, repetitions=repetitions), peer.seconds(with_backward, repetitions))
            for _ in range(self.args.rounds)
        ]
        ours, theirs = zip(*rounds, strict=True)
        return Timing(median(a / b for a, b in rounds), median(ours), median(theirs))


def keep_freed_memory() -> None:
    """By default glibc gives large blocks back, and PyTorch then spends much of an op's time on page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def every_op(args: argparse.Namespace) -> None:
    # The two sides take turns on the same CPUs, since those of a virtual machine are not equally fast at one time.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    torch.set_num_threads(args.threads)
    torch.sparse.check_sparse_tensor_invariants.disable()
    keep_freed_memory()
    rows: list[tuple[str, str, list[Timing]]] = []
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        bench = Bench(args, folder)
        for name, case in cases():
            if re.search(args.only, f"{name} {case}"):
                peer = bench.prepare(name, case)
                rows.append((name, case, [bench.time(peer, mode) for mode in (False, True)[: 1 + peer.has_backward]]))

    print(f"PyTorch {torch.__version__}. Reel's time over PyTorch's, and the two in ms. A model infers, or takes a step.\n")
    print("| Op | Inputs | Forward | With backward |\n|---|---|---|---|")
    for name, case, timings in sorted(rows, key=lambda row: -max(timing.ratio for timing in row[2])):
        print(f"| `{name.lstrip('+')}` | {case} | {timings[0]} | {timings[1] if timings[1:] else ''} |")
    for mode, title in enumerate(("Forward", "With backward")):
        if ratios := [timings[mode].ratio for *_, timings in rows if mode < len(timings)]:
            slow = sum(ratio > TARGET for ratio in ratios)
            print(f"\n{title}: a geometric mean of {geometric_mean(ratios):.2f}; {slow} of {len(ratios)} cases are over {TARGET}")
    if bench.disagreements:
        sys.exit("\n".join(["The two sides' results differ:", *bench.disagreements]))
