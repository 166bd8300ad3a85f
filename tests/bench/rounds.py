"""Runs programs in turn, and prints the medians of their figures as Markdown."""

import json
import subprocess
import sys
from collections.abc import Callable
from statistics import median

Figures = dict[str, float]  # one line of reel-bench, or of a peer
Run = Callable[[], Figures]


def figures(*command: object) -> Figures:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def alternately(runs: dict[str, Run], rounds: int) -> list[dict[str, Figures]]:
    return [{name: run() for name, run in runs.items()} for _ in range(rounds)]


def middle(rounds: list[dict[str, Figures]], name: str, figure: str = "rate") -> float:
    return median(each[name][figure] for each in rounds)


def ratio(rounds: list[dict[str, Figures]], name: str, other: str, figure: str = "rate") -> float:
    return median(each[name][figure] / each[other][figure] for each in rounds)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
