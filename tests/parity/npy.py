"""NumPy writes .npy files, Reel reads them and writes them again, and NumPy reads those."""

import itertools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy

from parity.results import Result

CODES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
WIDENED = {"f2": "f4", "f4": "f4", "f8": "f8", "b1": "b1"}


def npy(programs: Path) -> Iterator[Result]:
    random = numpy.random.default_rng(0)
    forms = itertools.product(CODES, "<>", "CF", [(), (0, 2), (5,), (2, 3, 4), (300, 700)], [(1, 0), (2, 0), (3, 0)])
    with tempfile.TemporaryDirectory() as folder:
        expected = {}
        for k, (code, byte_order, order, shape, version) in enumerate(forms):
            x = numpy.array(random.integers(-300, 300, shape) / (7 if code[0] == "f" else 1))
            x = numpy.array((abs(x) % 200 if code[0] in "ub" else x).astype("f8" if code[0] == "f" else "i8"))
            x = x.astype(byte_order + code, order=order)
            with open(f"{folder}/{k}.npy", "wb") as file:
                numpy.lib.format.write_array(file, x, version)
            expected[f"{folder}/{k}.npy"] = x.astype(WIDENED.get(code, "i8"))
        subprocess.run([programs / "reel-parity", "npy", folder], check=True)
        pairs = [(numpy.load(path), x) for path, x in expected.items()]
    same = sum(ours.dtype == x.dtype and numpy.array_equal(ours, x) for ours, x in pairs)
    yield ".npy files", same == len(pairs), f"{same} of {len(pairs)} come back the same"
