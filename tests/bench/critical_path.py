"""Estimates the speed on more threads than the machine has cores, from the time that each chunk of work takes.

It plays the pool's own rule: a thread runs its share, and then takes what is left of the others. It ignores the memory's
bandwidth, what moving data between cores costs, and that more cores have more cache.
"""

import argparse
import heapq
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from rounds import Figures, Run, alternately, figures, header, ratio, row

MORE_THREADS = (8, 16)
HAND_OVER_SECONDS = 0.5e-6  # for each region: a few cache lines go to the workers and back


def region_seconds(shares: list[list[float]]) -> float:
    left = [list(chunks) for chunks in shares]
    free = [(0.0, thread) for thread in range(len(shares))]
    while any(left):
        now, thread = heapq.heappop(free)
        chunks = next(each for each in left[thread:] + left[:thread] if each)
        heapq.heappush(free, (now + chunks.pop(0), thread))
    return max(free)[0] + HAND_OVER_SECONDS


def estimate(*command: object) -> Figures:
    lines = subprocess.check_output([*map(str, command), "--regions"], text=True, stderr=subprocess.DEVNULL).splitlines()
    repetitions = map(json.loads, lines)
    return {"seconds": median(each["serial"] + sum(map(region_seconds, each["regions"])) for each in repetitions)}


def slower_of_two(run: Run) -> Figures:
    with ThreadPoolExecutor() as pool:
        return max(pool.map(lambda each: each(), [run, run]), key=lambda result: result["seconds"])


def cores(args: argparse.Namespace) -> None:
    """Speed-ups over one thread, measured and estimated, and the share of its speed that a run keeps beside another."""
    own = args.threads
    header("Workload", f"{own} threads", "Two runs at once", *(f"Estimate for {count}" for count in (own, *MORE_THREADS)))
    for name in args.workloads:
        command = [args.program, name, "--precision", args.precision, "--seconds", 0.5]
        command += [*(["--model", args.model] if args.model else []), "--threads"]
        usual = partial(figures, *command, own)
        runs: dict[str, Run] = {"one": partial(figures, *command, 1), "usual": usual}
        runs |= {str(count): partial(estimate, *command, count) for count in (own, *MORE_THREADS)}
        rounds = alternately(runs | {"two": partial(slower_of_two, usual)}, args.rounds)
        measured, *estimates = (f"{ratio(rounds, 'one', run, 'seconds'):.2f}x" for run in list(runs)[1:])
        row(f"`{name}`", measured, f"{ratio(rounds, 'usual', 'two', 'seconds'):.0%}", *estimates)
