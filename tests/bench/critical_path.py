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


def estimate(*command: object) -> float:
    """The speed-up over one thread. Each chunk counts with its median time, or one interrupt would hold up a whole region."""
    lines = subprocess.check_output([*map(str, command), "--regions"], text=True, stderr=subprocess.DEVNULL).splitlines()
    repetitions = [json.loads(line) for line in lines]
    path = median(each["serial"] for each in repetitions)
    for region in zip(*(each["regions"] for each in repetitions), strict=True):
        path += region_seconds([[median(times) for times in zip(*share, strict=True)] for share in zip(*region, strict=True)])
    return median(each["one_thread"] for each in repetitions) / path


def slower_of_two(run: Run) -> Figures:
    with ThreadPoolExecutor() as pool:
        return max(pool.map(lambda each: each(), [run, run]), key=lambda result: result["seconds"])


def cores(args: argparse.Namespace) -> None:
    """Speed-ups over one thread, measured and estimated, and the share of its speed that a run keeps beside another."""
    own = args.threads
    header("Workload", f"{own} threads", "Two runs at once", *(f"Estimate for {count}" for count in (own, *MORE_THREADS)))
    for name in args.workloads:
        command = [args.program, name, "--precision", args.precision, "--seconds", 1]
        command += [*(["--model", args.model] if args.model else []), "--threads"]
        usual = partial(figures, *command, own)
        runs: dict[str, Run] = {"one": partial(figures, *command, 1), "usual": usual, "two": partial(slower_of_two, usual)}
        rounds = alternately(runs, args.rounds)
        measured, kept = ratio(rounds, "one", "usual", "seconds"), ratio(rounds, "usual", "two", "seconds")
        estimates = (f"{estimate(*command, count):.2f}x" for count in (own, *MORE_THREADS))
        row(f"`{name}`", f"{measured:.2f}x", f"{kept:.0%}", *estimates)
