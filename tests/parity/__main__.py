"""Compares Reel with PyTorch, transformers, ONNX, sacreBLEU and TensorBoard."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import sacrebleu
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import Tensor, nn

from parity.generators import generators
from parity.layers import layers
from parity.lora import lora
from parity.npy import npy
from parity.onnx_nodes import onnx_nodes
from parity.ops import ops
from parity.optimizers import optimizers
from parity.pretrained import pretrained
from parity.results import Result, compare
from parity.tokenizers import tokenizers
from peer import models, resnet, speed

VOCAB, HIDDEN, ROWS = 500, 64, 16
PRESETS: dict[str, Callable[[], nn.Module]] = {
    "dot": lambda: models.DotSeq2Seq(VOCAB, VOCAB, HIDDEN // 2, HIDDEN, 2),
    "luong": lambda: models.LuongSeq2Seq(VOCAB, VOCAB, HIDDEN, 0.0),
    "transformer": lambda: models.Transformer(VOCAB, HIDDEN, 4, 2, 4 * HIDDEN, 0.0),
}


def padded_rows() -> Tensor:
    lengths = torch.randint(1, 13, (ROWS, 1))
    return torch.randint(4, VOCAB, (ROWS, 12)).masked_fill(torch.arange(12) >= lengths, models.PAD)


def train(model: nn.Module, source: Tensor, target: Tensor, lr: float, steps: int) -> tuple[dict[str, Tensor], Tensor]:
    """Clipped Adam steps on one batch. Gives the first loss and gradients, and the last loss."""
    optimizer = torch.optim.Adam(model.parameters(), lr)
    first: dict[str, Tensor] = {}
    for _ in range(steps):
        optimizer.zero_grad()
        loss = models.loss(model, source, target)
        loss.backward()
        first = first or {"loss": loss.detach(), **{name: x.grad.clone() for name, x in model.named_parameters()}}
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return first, loss.detach()


def train_both(programs: Path, preset: str, dtype: str, steps: int) -> list[dict[str, Tensor]]:
    """Reel's and PyTorch's first loss and gradients, then Reel's and PyTorch's last weights."""
    torch.manual_seed(0)
    model = PRESETS[preset]().to(torch.float64 if dtype == "f64" else torch.float32)
    source, target = padded_rows(), torch.cat([torch.full((ROWS, 1), models.BOS), padded_rows()], 1)
    with tempfile.TemporaryDirectory() as folder:
        batch = {"source": source, "target": target, "hidden": torch.tensor(HIDDEN), "vocab": torch.tensor(VOCAB)}
        save_file(batch, f"{folder}/batch.safetensors")
        save_file({name: x.clone() for name, x in model.state_dict().items()}, f"{folder}/weights.safetensors")
        subprocess.run([programs / "reel-parity", preset, dtype, str(steps), folder], check=True)
        our_first, our_last = (load_file(f"{folder}/{name}.safetensors") for name in ("first_step", "stepped"))

    first, _ = train(model, source, target, 1e-3, steps)
    return [our_first, first, our_last, {name: x.detach() for name, x in model.named_parameters()}]


def seq2seq(programs: Path) -> Iterator[Result]:
    for preset in PRESETS:
        ours, theirs, _, _ = train_both(programs, preset, "f32", 1)
        yield compare(f"{preset}: loss and gradients in f32", ours, theirs, 1e-4, 1e-7)
        _, _, ours, theirs = train_both(programs, preset, "f64", 10)
        yield compare(f"{preset}: weights after ten Adam steps in f64", ours, theirs, 1e-9, 0)


def workloads(programs: Path) -> Iterator[Result]:
    """From Reel's weights and inputs, without dropout, the peer must reach what reel-bench's work reaches."""
    for name in [*speed.MODELS, "train-resnet", "small-ops"]:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([programs / "reel-parity", name, folder], check=True)
            weights, work = (load_file(f"{folder}/{file}.safetensors") for file in ("weights", "work"))
        ours = work["result"]
        if name == "small-ops":
            total = speed.gated_cell([weights[key] for key in "0123"], work["source"].unbind())
            yield compare(f"{name}: the result", {"sum": ours}, {"sum": total}, 1e-4, 1e-7)
            continue
        model = resnet.ResNet() if name == "train-resnet" else speed.MODELS[name]().eval()
        for key, parameter in model.named_parameters():  # which names a tied weight once, as Reel's file does
            parameter.data.copy_(weights[key])
        if name == "train-resnet":
            step = resnet.training_step(model, work["source"], work["target"])
            *_, tenth = (step() for _ in range(10))
            yield compare(f"{name}: the tenth loss", {"loss": ours}, {"loss": tenth}, 1e-4, 1e-7)
        elif name.startswith("train"):
            _, tenth = train(model, work["source"], work["target"], 1e-4, 10)
            yield compare(f"{name}: the tenth loss", {"loss": ours}, {"loss": tenth}, 1e-4, 1e-7)
        else:
            beams = model.beam_search(work["source"], 5, 16, may_end=False)
            same = sum(a == b for a, b in zip(ours.tolist(), beams, strict=True))
            yield f"{name}: the beams", same == len(beams), f"{same} of {len(beams)} are the same"


def metrics(programs: Path) -> Iterator[Result]:
    """On made-up lines that are rich in what the tokenisers treat specially."""
    rng = random.Random(0)
    words = "the a cat Cat 3 14 3.5 1,000 5-6 well-known it's &quot; &amp; é 我 喜欢 苹果 ， 。 “ € ..."
    pieces = [*words.split(), *".,-()!\u00a0"]
    rows = [[rng.choice(pieces) + rng.choice([" ", " ", ""]) for _ in range(rng.randint(1, 20))] for _ in range(500)]
    references = ["".join(row) for row in rows]
    hypotheses = ["".join(rng.choice(pieces) if rng.random() < 0.2 else piece for piece in row) for row in rows]
    expected = {
        f"--tokenize={name}": sacrebleu.corpus_bleu(hypotheses, [references], tokenize=name).format(width=2)
        for name in ("13a", "zh", "none", "char")
    }
    expected["--metric=chrf"] = f"chrF = {sacrebleu.corpus_chrf(hypotheses, [references]).score:.2f}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "references")
        path.write_text("\n".join(references) + "\n", encoding="utf-8")
        for flag, line in expected.items():
            command = [str(programs / "reel-seq2seq"), "score", "--ref", str(path), flag]
            ours = subprocess.check_output(command, input="\n".join(hypotheses) + "\n", encoding="utf-8").strip()
            yield f"score {flag}", ours == line, ours if ours == line else f"{ours}, but sacreBLEU gives {line}"


def event_file(programs: Path) -> Iterator[Result]:
    """TensorBoard's own reader must find the figures of the JSON log, in a run that was resumed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pairs").write_text("".join(f"{i}\t{7 * i}\n" for i in range(500)))
        command = [str(programs / "reel-seq2seq"), "train", "--train", "pairs", "--out", "run", "--hidden", "8"]
        for steps in ("100", "300"):
            subprocess.run([*command, "--resume", "--steps", steps], cwd=folder, check=True, capture_output=True)
        lines = [json.loads(line) for line in Path(folder, "run/log.jsonl").read_text().splitlines()[1:]]
        events = EventAccumulator(f"{folder}/run").Reload()
    theirs = sorted((tag, x.step, x.value) for tag in events.Tags()["scalars"] for x in events.Scalars(tag))
    ours = sorted(
        (f"{line['kind']}/{name}", line["step"], torch.tensor(line[name], dtype=torch.float32).item())
        for line in lines
        for name in line.keys() - {"kind", "step", "epoch", "seconds"}
    )
    yield "the event file", bool(ours) and ours == theirs, f"TensorBoard reads {len(theirs)} of {len(ours)} figures"


def exchange(programs: Path) -> Iterator[Result]:
    script = Path(__file__).parents[2] / "examples/exchange.py"
    done = subprocess.run([sys.executable, script, programs / "exchange"], capture_output=True, text=True, check=False)
    yield "the exchange of weights", done.returncode == 0, (done.stdout + done.stderr).strip()


def main() -> int:
    plain = (ops, layers, optimizers, onnx_nodes, npy, exchange, seq2seq, workloads, metrics, event_file, pretrained, lora)
    suites: dict[str, Callable[[Path], Iterator[Result]]] = {suite.__name__: suite for suite in plain}
    suites["tokenizers"] = lambda programs: tokenizers(programs, args.data)
    suites["generators"] = lambda programs: generators(programs, args.data)
    parser = argparse.ArgumentParser(prog="./run.sh parity", description=__doc__)
    parser.add_argument("programs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(suites))
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the data sets, for real lines of text")
    args = parser.parse_intermixed_args()
    if unknown := set(args.suites) - set(suites):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    outcomes = []
    for name in args.suites or suites:
        for what, agrees, detail in suites[name](args.programs.resolve()):
            print(f"{'ok  ' if agrees else 'FAIL'} {what}: {detail}", flush=True)
            outcomes.append(agrees)
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
