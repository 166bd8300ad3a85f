"""Runs Reel and its peers alternately, and prints tables of medians in Markdown."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from critical_path import cores
from language_models import LLAMA_BENCH_FLAGS, language_models
from rounds import Figures, Run, alternately, figures, header, middle, ratio, row


@dataclass
class Workload:
    unit: str
    megaflops: float  # the matrix arithmetic that one unit needs, padding aside
    peers: tuple[str, ...] = ("PyTorch",)


WORKLOADS = {
    "train-dot": Workload("tokens/s", 20.2),
    "train-luong": Workload("tokens/s", 20.6, ("PyTorch", "JAX")),
    "train-handwritten": Workload("tokens/s", 20.6, ("fused",)),
    "train-small": Workload("tokens/s", 2.14, ("PyTorch", "JAX")),
    "train-transformer": Workload("tokens/s", 45.9),
    "train-resnet": Workload("images/s", 10650),
    "decode-one": Workload("sentences/s", 491),
    "decode-batch": Workload("sentences/s", 491),
    "small-ops": Workload("steps/s", 0.0205, ("PyTorch", "JAX")),
}
HELD_TO_AVX2 = {
    "REEL_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def against_peers(args: argparse.Namespace) -> None:
    reel = partial(figures, args.program, "--threads", args.threads, "--precision", args.precision)
    torch = partial(figures, sys.executable, "-m", "peer.speed", "--threads", args.threads)
    peak = max(reel("--peak")["peak_gflops"] for _ in range(3)) * (2 if args.precision == "bf16" else 1)
    print(f"PyTorch {version('torch')}, JAX {version('jax')}; {args.precision}, with a limit of {peak:.0f} GFLOP/s")
    header("Workload", "Reel", "Peak MiB", "Share of limit", "Peers, and Reel's ratio to each")
    for name in args.workloads:
        workload = WORKLOADS[name]
        known: dict[str, Run] = {
            "PyTorch": partial(torch, name),
            "JAX": partial(figures, sys.executable, "-m", "peer.speed_jax", name),
            "fused": partial(reel, "train-luong"),
        }
        peers = {peer: known[peer] for peer in workload.peers}
        if args.precision == "bf16" and "PyTorch" in peers:
            peers["PyTorch bf16"] = partial(torch, name, "--precision", "bf16")
        rounds = alternately({"Reel": partial(reel, name), **peers}, args.rounds)
        rate = middle(rounds, "Reel")
        ratios = [f"{peer} {middle(rounds, peer):,.0f}: **{ratio(rounds, 'Reel', peer):.2f}x**" for peer in peers]
        row(f"`{name}`", f"{rate:,.0f} {workload.unit}", f"{middle(rounds, 'Reel', 'peak_mib'):.0f}",
            f"{rate * workload.megaflops / 1000 / peak:.0%}", "; ".join(ratios))


def sizes(args: argparse.Namespace) -> None:
    """A tenfold size gives the growth of time, of memory and of the products' arithmetic."""
    kinds = ("batch", "length", "vocab")
    header("Workload", *(f"10x {kind}" for kind in kinds))
    for name in args.workloads:
        usual = partial(figures, args.program, name, "--precision", args.precision, "--threads", args.threads)
        growths = []
        for kind in kinds:
            pair = alternately({"usual": usual, "large": partial(usual, f"--{kind}-times", 10)}, args.rounds)
            time, memory, rate = (ratio(pair, "large", "usual", key) for key in ("seconds", "peak_mib", "gflops"))
            growths.append(f"{time:.1f}, {memory:.1f}, {time * rate:.1f}")
        row(f"`{name}`", *growths)


def scaling(args: argparse.Namespace) -> None:
    cores(args)
    sizes(args)


def cnn(args: argparse.Namespace) -> None:
    """examples/cnn.cpp beside the same network in PyTorch, on a third of an epoch."""

    def run(*command: object) -> Figures:
        output = subprocess.check_output([str(word) for word in command], text=True)
        return {"rate": float(output.splitlines()[-1].split()[0])}

    work = (1, 20000, args.precision)
    peers = {
        f"PyTorch, {layout}": partial(run, sys.executable, "-m", "peer.cnn", *work, layout)
        for layout in ("contiguous", "channels_last")
    }
    rounds = alternately({"Reel": partial(run, Path(args.program).with_name("cnn"), *work), **peers}, args.rounds)
    header("Program", "Images/s", "Reel's ratio")
    for name in rounds[0]:
        row(name, f"{middle(rounds, name):,.0f}", f"{ratio(rounds, 'Reel', name):.2f}x")


def checkpointing(args: argparse.Namespace) -> None:
    runs: dict[str, Run] = {size: partial(figures, f"{args.program}-checkpoint", size) for size in ("0", "1", "4")}
    rounds = alternately(runs, args.rounds)
    header("Blocks in a checkpoint", "Peak MiB", "Time")
    for size in runs:
        row(int(size) or "None", middle(rounds, size, "peak_mib"), f"{ratio(rounds, size, '0', 'seconds'):.2f}x")


def pretrained(args: argparse.Namespace) -> None:
    """t5-small beside CTranslate2, and MiniLM beside ONNX Runtime, on the first lines of a file."""
    from peer import hub
    from peer.pretrained import prepare

    print(f"CTranslate2 {version('ctranslate2')}, ONNX Runtime {version('onnxruntime')}")
    english = args.pretrained.read_text(encoding="utf-8").splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        header("Work", *(f"{precision}: Reel, its peer, the ratio" for precision in ("f32", "int8")))
        for title, name, task, count, batch, beam in (
            ("`t5-small`, greedy, 32 at a time", hub.T5, "translate", 192, 32, 1),
            ("`t5-small`, beam 4, 32 at a time", hub.T5, "translate", 64, 32, 4),
            ("`t5-small`, greedy, one by one", hub.T5, "translate", 16, 1, 1),
            ("MiniLM, in batches", hub.MINILM, "embed", 1000, 32, 1),
            ("MiniLM, one by one", hub.MINILM, "embed", 300, 1, 1),
        ):
            lines, cells = Path(folder, "lines"), []
            lines.write_text("".join(english[:count]), encoding="utf-8")
            for precision in ("f32", "int8"):
                work = (lines, precision, args.threads, batch, beam)
                ours = partial(figures, f"{args.program}-pretrained", task, hub.download(name), *work)
                theirs = partial(figures, sys.executable, "-m", "peer.pretrained", task, folder, *work)
                rounds = alternately({"Reel": ours, "peer": theirs}, args.rounds)
                rates = f"{middle(rounds, 'Reel'):.1f}, {middle(rounds, 'peer'):.1f}"
                cells.append(f"{rates}: **{ratio(rounds, 'Reel', 'peer'):.2f}x**")
            row(title, *cells)


def ranks(args: argparse.Namespace) -> None:
    """reel-seq2seq train on ranks of one thread each, by the tokens/s of its last line of progress."""

    def run(count: int) -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            command = ["mpirun", "-n", count, Path(args.program).with_name("reel-seq2seq"), "train", "--train", *args.ranks]
            command += ["--out", folder, "--steps", 150, "--threads", 1, "--precision", args.precision]
            done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return {"rate": float(re.findall(r"(\d+) tokens/s", done.stderr)[-1])}

    rounds = alternately({str(count): partial(run, count) for count in (1, args.threads)}, args.rounds)
    header("Ranks", "Tokens/s", "Ratio to one", "In each round")
    for count in rounds[0]:
        each = ", ".join(f"{ratio([one], count, '1'):.2f}" for one in rounds)
        row(count, f"{middle(rounds, count):,.0f}", f"{ratio(rounds, count, '1'):.2f}x", each)


def ops(args: argparse.Namespace) -> None:
    from ops import every_op

    every_op(args)


def cpu_ticks() -> list[int]:
    """The time that the CPUs have spent in each state. The last is what a virtual machine's host has stolen."""
    return [int(ticks) for ticks in Path("/proc/stat").read_text().split()[1:9]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run.sh bench", description=__doc__)
    parser.add_argument("program", help=argparse.SUPPRESS)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS) + "; or ops, for every op")
    parser.add_argument("--only", default="", metavar="PATTERN", help="with ops or --model, the cases that match")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    parser.add_argument("--threads", type=int, help="by default every CPU, or 1 for ops. JAX always takes every CPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="hold every program to AVX2")
    for suite, purpose in (
        (cores, "vary the threads, and estimate the speed on 8 and 16, without the peers"),
        (scaling, "the same, and vary the sizes too"),
        (cnn, "time the CNN example instead, on every CPU"),
        (checkpointing, "measure what activation checkpointing saves instead"),
    ):
        parser.add_argument(f"--{suite.__name__}", dest="suite", action="store_const", const=suite, help=purpose)
    parser.add_argument("--pretrained", type=Path, metavar="FILE", help="time t5-small and MiniLM instead, on English lines")
    parser.add_argument("--ranks", nargs=2, metavar="FILE", help="time training on these pairs instead, with a rank for each thread")
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="time this language model instead")
    parser.add_argument("--llama-bench", action="append", default=[], metavar="NAME=COMMAND", help="a peer for that")
    parser.add_argument("--gguf", type=Path, metavar="FOLDER", help="the same model as F32.gguf, Q8_0.gguf and Q4_0.gguf")
    args = parser.parse_intermixed_args()
    if args.llama_bench and not (args.model and args.gguf):
        parser.error("--llama-bench needs --model and --gguf")
    if args.model and args.suite is not cores:
        args.suite = language_models
    if args.workloads == ["ops"]:
        args.suite, args.workloads = ops, []
    args.threads = args.threads or (1 if args.suite is ops else len(os.sched_getaffinity(0)))
    args.workloads = args.workloads or list(WORKLOADS)
    if unknown := set(args.workloads) - {*WORKLOADS, *(LLAMA_BENCH_FLAGS if args.model else ())}:
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if args.avx2:
        os.environ.update(HELD_TO_AVX2)
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    command = [args.program, "--peak", "--threads", str(args.threads)]
    machine = subprocess.run(command, capture_output=True, text=True, check=True).stderr.strip()
    print(f"{cpu.get('model name', 'CPU')} (family {cpu.get('cpu family')}, model {cpu.get('model')}): {machine}")
    before = cpu_ticks()
    (pretrained if args.pretrained else ranks if args.ranks else args.suite or against_peers)(args)
    ticks = [now - then for now, then in zip(cpu_ticks(), before, strict=True)]
    print(f"\nThe host took {ticks[-1] / sum(ticks):.0%} of this machine's CPU time meanwhile")


if __name__ == "__main__":
    main()
