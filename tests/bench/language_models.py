"""Times a language model beside llama.cpp, transformers and PEFT."""

import argparse
import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from rounds import Figures, Run, alternately, figures, header, middle, ratio, row

GGUF_TYPES = {"f32": "F32", "int8": "Q8_0", "int4": "Q4_0"}
LLAMA_BENCH_FLAGS = {
    "lm-prompt": ["-p", "512", "-n", "0"],
    "lm-generate": ["-p", "0", "-n", "128"],
    "lm-generate-long": ["-p", "0", "-n", "128", "-d", "2048"],
}


def llama_bench(command: str, model: Path, workload: str, threads: int) -> Figures:
    """`command` is the program and any flags of its own."""
    words = command.split()
    flags = LLAMA_BENCH_FLAGS[workload]
    has_depth = "--n-depth" in subprocess.run([words[0], "--help"], capture_output=True, text=True, check=False).stdout
    if "-d" in flags and not has_depth:  # as ik_llama.cpp spells it
        flags = ["-p", "0", "-n", "0", "-gp", "2048,128"]
    words += ["-m", str(model), "-t", str(threads), "-r", "1" if workload.endswith("long") else "2", "-o", "json", *flags]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(words)} failed")
    return {"rate": json.loads(output[output.index("[\n") :])[0]["avg_ts"], "peak_mib": usage.ru_maxrss / 1024}


def compare(args: argparse.Namespace, workload: str, precision: str, peers: dict[str, Run], *flags: str) -> None:
    if not re.search(args.only, f"{workload} {precision}"):
        return
    command = [args.program, "--model", args.model, "--precision", precision, "--threads", args.threads, "--seconds", 1]
    runs: dict[str, Run] = {"Reel": partial(figures, *command, workload, *flags)}
    rounds = alternately(runs | {"machine": partial(figures, args.program, "--peak", "--threads", args.threads)} | peers, args.rounds)
    cells = [
        f"{name} {middle(rounds, name):,.0f} in {middle(rounds, name, 'peak_mib'):,.0f} MiB: **{ratio(rounds, 'Reel', name):.2f}x**"
        for name in peers
    ]
    ours = f"{middle(rounds, 'Reel'):,.0f}", f"{middle(rounds, 'Reel', 'peak_mib'):,.0f}"
    limits = f"{middle(rounds, 'Reel', 'gflops'):.0f} of {middle(rounds, 'machine', 'peak_gflops'):.0f}"
    bandwidth = f"{middle(rounds, 'machine', 'bandwidth'):.1f}"
    row(" ".join([f"`{workload}`", *flags]), precision, *ours, limits, bandwidth, "; ".join(cells))


def language_models(args: argparse.Namespace) -> None:
    def in_python(workload: str) -> Run:
        return partial(figures, sys.executable, "-m", "peer.language_model", args.model, workload, args.threads)

    header("Workload", "Precision", "Tokens/s", "Peak MiB", "GFLOP/s", "The memory's GB/s", "Peers, and Reel's ratio to each")
    for workload in LLAMA_BENCH_FLAGS:
        for precision, gguf_type in GGUF_TYPES.items():
            peers: dict[str, Run] = {}
            for peer in args.llama_bench:
                name, _, command = peer.partition("=")
                peers[name] = partial(llama_bench, command, args.gguf / f"{gguf_type}.gguf", workload, args.threads)
            if (workload, precision) == ("lm-prompt", "f32"):
                peers["transformers"] = in_python(workload)
            compare(args, workload, precision, peers)
    compare(args, "lm-lora", "f32", {"PEFT": in_python("lm-lora")})
    compare(args, "lm-lora", "bf16", {})
    compare(args, "lm-lora", "bf16", {}, "--checkpoint-layers")
