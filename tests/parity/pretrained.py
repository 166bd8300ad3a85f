"""Real checkpoints, in Reel and in transformers."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file
from transformers import AutoTokenizer

from parity.results import Result, Tensors, compare
from peer.hub import MINILM, T5, TO_GERMAN, download

BERT, ALBERT = "google-bert/bert-base-uncased", "albert/albert-base-v2"
CASED, RANKER = "google-bert/bert-base-multilingual-cased", "cross-encoder/ms-marco-MiniLM-L6-v2"
GATED_T5 = "google/flan-t5-small"

LINES = [
    "A man in an orange hat stares at something.",
    "The capital of France is [MASK], isn't it? <extra_id_0> </s>",
    "Ein Mädchen fährt über die Straße;  Œuvres, İstanbul,\tΟΔΟΣ.",
    "我喜欢苹果。한국어 ﬁne ½ \u200b\u00a0\x07 👍🏽",
    "``In 1999, 2,500 of them'' paid $3.50 (or £3) - " + "x" * 101,
    "Yes.",
    "The old harbour town, which nobody visits in winter, sleeps under the hill. " * 12,
]

# Within the data folder, with how many lines to take from each.
SOURCES = {
    **{f"multi30k/train.{language}": 1500 for language in ("en", "de", "fr")},
    **{f"sigmorphon/{language}/train.tsv": 400 for language in ("fre", "gre", "hun", "kor", "vie")},
    "tatoeba/cmn.txt": 2000,
    "sst2/train.tsv": 1000,
    "dialogue/movies.tsv": 500,
}


def in_reel(programs: Path, task: str, model: Path, lines: list[str]) -> Tensors:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps({"task": task, "model": str(model), "lines": lines}))
        subprocess.run([programs / "reel-parity", "pretrained", folder], check=True)
        return {name: x.clone() for name, x in load_file(f"{folder}/results.safetensors").items()}


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def real_lines(data: Path) -> list[str]:
    lines = []
    for name, count in SOURCES.items():
        every = lines_of(data / name)
        lines += every[:: len(every) // count][:count]
    return lines


def tokens(programs: Path, lines: list[str]) -> Iterator[Result]:
    """From tokenizer.json, and from the file that older folders have in its place."""
    for name in (BERT, CASED, MINILM, ALBERT, T5):
        older = "spiece.model" if name in (ALBERT, T5) else "vocab.txt"
        model = download(name, "config.json", "tokenizer*.json", older)
        theirs = AutoTokenizer.from_pretrained(model)(lines, add_special_tokens=False).input_ids
        for file in ("tokenizer.json", older):
            with tempfile.TemporaryDirectory() as folder:
                for each in ("config.json", "tokenizer_config.json", file):
                    shutil.copy(model / each, folder)
                ours = in_reel(programs, "tokens", Path(folder), lines)
            rows = (ids[:length].tolist() for ids, length in zip(ours["ids"], ours["lengths"], strict=True))
            wrong = [line for line, a, b in zip(lines, rows, theirs, strict=True) if a != b]
            detail = f"{len(lines) - len(wrong)} of {len(lines)} lines are the same"
            yield f"{name}: ids by {file}", not wrong, detail + "".join(f"; not {line[:60]!r}" for line in wrong[:3])


def agreement(what: str, ours: Tensors, theirs: Tensors) -> Result:
    what, agrees, detail = compare(what, ours, theirs, 1e-4, 1e-7)
    if "states" in theirs:
        detail += f"; no state differs by over {(ours['states'] - theirs['states']).abs().max():.1e}"
    return what, agrees, detail


@torch.no_grad()
def encoders(programs: Path) -> Iterator[Result]:
    pretraining = {"words": "prediction_logits", "order": "seq_relationship_logits"}
    for name, kind, heads in (
        (BERT, transformers.AutoModelForPreTraining, pretraining),
        (ALBERT, transformers.AutoModelForMaskedLM, {"words": "logits"}),
        (RANKER, transformers.AutoModelForSequenceClassification, {"classes": "logits"}),
        (MINILM, transformers.AutoModel, {}),
    ):
        model = download(name)
        tokenizer = AutoTokenizer.from_pretrained(model)
        batch = tokenizer(LINES[:-1], LINES[1:], padding=True, truncation=True, max_length=64, return_tensors="pt",
                          return_token_type_ids=True)
        network = kind.from_pretrained(model)
        if name == ALBERT:  # its file has the trained bias under one name and zeros under another, which transformers takes
            network.predictions.decoder.bias = network.predictions.bias
        output = network(**batch, output_hidden_states=True)
        theirs = {"ids": batch.input_ids, "segments": batch.token_type_ids}
        theirs["states"] = output.hidden_states[-1] * batch.attention_mask[:, :, None]
        theirs |= {head: output[key][:, 1] if head == "words" else output[key] for head, key in heads.items()}
        yield agreement(f"{name}: states and heads", in_reel(programs, "bert", model, LINES), theirs)

    model, lines = download(MINILM), [*LINES, LINES[-1] * 3, ""]
    batch = AutoTokenizer.from_pretrained(model)(lines, padding=True, truncation=True, max_length=256, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(model)(**batch).last_hidden_state
    vectors = torch.nn.functional.normalize((states * batch.attention_mask[:, :, None]).sum(1))
    yield agreement(f"{MINILM}: sentence vectors", in_reel(programs, "vectors", model, lines), {"vectors": vectors})


def t5_models(programs: Path) -> Iterator[Result]:
    for name in (T5, GATED_T5):
        folder = download(name)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        model = transformers.T5ForConditionalGeneration.from_pretrained(folder)
        batch = tokenizer(LINES, padding=True, return_tensors="pt")
        output = model(**batch, labels=batch.input_ids.where(batch.attention_mask == 1, -100))
        output.loss.backward()
        theirs = {
            "states": output.encoder_last_hidden_state * batch.attention_mask[:, :, None],
            "loss": output.loss,
            "gradient": model.decoder.block[0].layer[0].SelfAttention.relative_attention_bias.weight.grad,
        }
        yield agreement(f"{name}: states, loss and a gradient", in_reel(programs, "t5", folder, LINES), theirs)


def translations(programs: Path, lines: list[str]) -> Result:
    folder = download(T5)
    command = [f"{programs}/reel-seq2seq", "translate", f"--model={folder}", "--prefix", TO_GERMAN, "--beam", "1"]
    ours = subprocess.check_output([*command, "--precision", "f32"], input="\n".join(lines), encoding="utf-8")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = transformers.T5ForConditionalGeneration.from_pretrained(folder)
    theirs: dict[str, str] = {}
    by_length = sorted(lines, key=len)
    for some in (by_length[first : first + 50] for first in range(0, len(lines), 50)):
        batch = tokenizer([TO_GERMAN + line for line in some], padding=True, return_tensors="pt")
        outputs = tokenizer.batch_decode(model.generate(**batch, max_new_tokens=100), skip_special_tokens=True)
        theirs.update(zip(some, outputs, strict=True))
    wrong = [(a, theirs[line]) for line, a in zip(lines, ours.splitlines(), strict=True) if a != theirs[line]]
    detail = f"{len(lines) - len(wrong)} of {len(lines)} lines are the same"
    return f"{T5}: greedy translations", len(wrong) <= len(lines) / 100, detail + "".join(f"; {x}" for x in wrong[:5])


def pretrained(programs: Path, data: Path | None) -> Iterator[Result]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not data:
        print("skip the ids of 10,000 real lines, and t5-small on Multi30k's test set, for want of --data FOLDER")
    yield from tokens(programs, LINES + (real_lines(data) if data else []))
    yield from encoders(programs)
    yield from t5_models(programs)
    yield translations(programs, lines_of(data / "multi30k/test.en") if data else [LINES[0], LINES[5]])
