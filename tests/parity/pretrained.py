"""Real encoders, in Reel and in transformers."""

import json
import logging
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file
from transformers import AutoTokenizer

from parity.results import Result, Tensors, compare
from peer.hub import MINILM, download

BERT, ALBERT = "google-bert/bert-base-uncased", "albert/albert-base-v2"
RANKER, TAGGER = "cross-encoder/ms-marco-MiniLM-L6-v2", "dslim/bert-base-NER"
ROBERTA, XLM_R = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

LINES = [
    "A man in an orange hat stares at something.",
    "The capital of France is [MASK], isn't it? <extra_id_0> </s>",
    "Ein Mädchen fährt über die Straße;  Œuvres, İstanbul,\tΟΔΟΣ.",
    "我喜欢苹果。한국어 ﬁne ½ \u200b\u00a0\x07 👍🏽",
    "``In 1999, 2,500 of them'' paid $3.50 (or £3) - " + "x" * 101,
    "Yes.",
    "The old harbour town, which nobody visits in winter, sleeps under the hill. " * 12,
]


def in_reel(programs: Path, task: str, model: Path, **job: object) -> Tensors:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps({"task": task, "model": str(model), **job}))
        subprocess.run([programs / "reel-parity", "pretrained", folder], check=True)
        return {name: x.clone() for name, x in load_file(f"{folder}/results.safetensors").items()}


class Warnings(logging.Handler):
    """What transformers warns of, within a `with`."""

    def __enter__(self) -> list[str]:
        self.seen: list[str] = []
        transformers.logging.set_verbosity_warning()
        transformers.logging.add_handler(self)
        return self.seen

    def __exit__(self, *_: object) -> None:
        logging.getLogger("transformers").removeHandler(self)
        transformers.logging.set_verbosity_error()

    def emit(self, record: logging.LogRecord) -> None:
        self.seen.append(record.getMessage()[:200])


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
        (TAGGER, transformers.AutoModelForTokenClassification, {"tags": "logits"}),
        (ROBERTA, transformers.AutoModelForMaskedLM, {"words": "logits"}),
        (XLM_R, transformers.AutoModelForMaskedLM, {"words": "logits"}),
        (MINILM, transformers.AutoModel, {}),
        (MULTILINGUAL, transformers.AutoModel, {}),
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
        if "tags" in theirs:  # Reel's states are zeros at the padding
            theirs["tags"] = theirs["tags"].where(batch.attention_mask[:, :, None] == 1, network.classifier.bias)
        yield agreement(f"{name}: states and heads", in_reel(programs, "bert", model, lines=LINES), theirs)

    model, lines = download(MINILM), [*LINES, LINES[-1] * 3, ""]
    batch = AutoTokenizer.from_pretrained(model)(lines, padding=True, truncation=True, max_length=256, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(model)(**batch).last_hidden_state
    vectors = torch.nn.functional.normalize((states * batch.attention_mask[:, :, None]).sum(1))
    yield agreement(f"{MINILM}: sentence vectors", in_reel(programs, "vectors", model, lines=lines), {"vectors": vectors})


@torch.no_grad()
def exports(programs: Path) -> Iterator[Result]:
    for name in (RANKER, TAGGER, ROBERTA, MINILM):
        original = download(name)
        kind = getattr(transformers, transformers.AutoConfig.from_pretrained(original).architectures[0])
        with tempfile.TemporaryDirectory() as folder, Warnings() as warnings:
            in_reel(programs, "export", original, out=folder)
            ids = AutoTokenizer.from_pretrained(folder)(LINES[2]).input_ids
            ours = kind.from_pretrained(folder).state_dict()
        theirs = kind.from_pretrained(original).state_dict()
        is_same = ids == AutoTokenizer.from_pretrained(original)(LINES[2]).input_ids and all(
            torch.equal(x, theirs[key] * (1 if name == MINILM and key.startswith("pooler") else 0.5))
            for key, x in ours.items()
        )
        yield f"{name}: exported", is_same and not warnings, f"{len(ours)} tensors, and the warnings {warnings}"


def pretrained(programs: Path) -> Iterator[Result]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    yield from encoders(programs)
    yield from exports(programs)
