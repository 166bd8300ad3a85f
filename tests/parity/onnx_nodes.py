"""ONNX's node tests, from Debian's libonnx-testdata. onnx.cpp maps each node to Reel's ops, or says why it cannot."""

import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy
import onnx
from onnx import numpy_helper
from safetensors.numpy import load_file, save_file

from parity.results import Result

CASES = Path("/usr/share/libonnx-testdata/data/node")
TYPES = onnx.TensorProto
HELD = {TYPES.FLOAT, TYPES.DOUBLE, TYPES.BOOL, TYPES.INT32, TYPES.INT64}  # int32 is widened


def read(case: Path, kind: str, values: list[onnx.ValueInfoProto]) -> dict[str, numpy.ndarray]:
    paths = [case / f"test_data_set_0/{kind}_{k}.pb" for k in range(len(values))]
    arrays = [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]
    return {v.name: x.astype("int64") if x.dtype == "int32" else x for v, x in zip(values, arrays, strict=True)}


def obstacle(graph: onnx.GraphProto) -> str:
    if len(graph.node) > 1:
        return "a graph of several nodes, mostly the expansion of another case"
    if any(value.type.tensor_type.elem_type not in HELD for value in [*graph.input, *graph.output]):
        return "a type that Reel lacks"
    return ""


def describe(case: Path, graph: onnx.GraphProto, folder: str) -> dict[str, object]:
    """Writes the inputs under their positions, and gives the op and its attributes."""
    node, inputs = graph.node[0], read(case, "input", graph.input)
    save_file({str(k): inputs[name] for k, name in enumerate(node.input) if name in inputs}, f"{folder}/{case.name}.in")
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {"op": node.op_type, "outputs": list(node.output), "attributes": attributes}


def agree(ours: numpy.ndarray, theirs: numpy.ndarray) -> bool:
    """At ONNX's own tolerance."""
    alike = (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return alike and numpy.allclose(ours, theirs, 1e-3 if theirs.dtype.kind == "f" else 0, 1e-7, equal_nan=True)


def onnx_nodes(programs: Path) -> Iterator[Result]:
    graphs = {case: onnx.load(case / "model.onnx").graph for case in sorted(CASES.iterdir())}
    skipped, outcomes = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        nodes = {case.name: describe(case, graph, folder) for case, graph in graphs.items() if not obstacle(graph)}
        as_text = json.dumps(nodes, default=lambda value: value.decode() if isinstance(value, bytes) else None)
        Path(folder, "nodes.json").write_text(as_text)
        subprocess.run([programs / "reel-parity", "onnx", folder], check=True)
        notes = json.loads(Path(folder, "notes.json").read_text())
        for case, graph in graphs.items():
            op, note = graph.node[0].op_type, notes.get(case.name, {})
            if reason := obstacle(graph) or note.get("skipped"):
                skipped[reason].append(op if len(graph.node) == 1 else "")
            elif "error" in note:
                outcomes[op].append(f"{case.name} ({note['error']})")
            else:
                ours, theirs = load_file(f"{folder}/{case.name}.out"), read(case, "output", graph.output)
                right = all(name in ours and agree(ours[name], x) for name, x in theirs.items())
                outcomes[op].append("" if right else case.name)
    for reason, ops in skipped.items():
        print(f"skip {len(ops)} of ONNX's cases, for {reason}: {' '.join(sorted(set(ops)))}".rstrip(": "))
    for op, failures in outcomes.items():
        detail = f"{failures.count('')} of {len(failures)} cases {' '.join(filter(None, failures))}"
        yield f"ONNX {op}", not any(failures), detail.strip()
    ran = sum(map(len, outcomes.values()))
    yield "ONNX", ran > 0, f"{ran} of {len(graphs)} cases apply"
