"""What the suites share."""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

Result = tuple[str, bool, str]  # what was compared, whether it agrees, and how closely
Tensors = dict[str, Tensor]


def compare(what: str, ours: Tensors, theirs: Tensors, tolerance: float, floor: float) -> Result:
    """Each tensor must have |ours - theirs| <= tolerance * |theirs| + floor, in the 2-norm."""
    if ours.keys() != theirs.keys():
        return what, False, f"the names differ: {sorted(ours.keys() ^ theirs.keys())}"
    errors = {}
    for name, x in theirs.items():
        if (ours[name].shape, ours[name].dtype) != (x.shape, x.dtype):
            return what, False, f"{name} is {ours[name].dtype} {ours[name].shape}, not {x.dtype} {x.shape}"
        exact = x.detach().double()
        errors[name] = float((ours[name].double() - exact).norm() / (tolerance * exact.norm() + floor))
    worst = max(errors, key=lambda name: errors[name])
    detail = f"{len(errors)} tensors; the worst, {worst}, uses {errors[worst]:.2g} of the tolerance {tolerance:g}"
    return what, all(error <= 1 for error in errors.values()), detail


def written(programs: Path, suite: str) -> dict[str, Tensors]:
    """What `reel-parity SUITE` writes, case by case."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([programs / "reel-parity", suite, folder], check=True)
        cases: dict[str, Tensors] = defaultdict(dict)
        for key, x in load_file(f"{folder}/{suite}.safetensors").items():
            case, _, name = key.rpartition("|")
            cases[case][name] = x.clone()
    return cases


def upstream_for(y: Tensor) -> Tensor:
    return torch.arange(y.numel(), dtype=y.dtype).cos().reshape(y.shape)
