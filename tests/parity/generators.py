"""The families that generate text, in Reel and in transformers."""

import copy
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from transformers import AutoTokenizer

from parity.pretrained import LINES, Warnings, agreement, in_reel
from parity.results import Result
from peer.hub import T5, TO_GERMAN, download

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
BART, GATED_T5, PYTHIA = "facebook/bart-large-cnn", "google/flan-t5-small", "EleutherAI/pythia-70m"

WHO = ["A dog", "The old woman", "Two children", "A man in a red hat", "My neighbour"]
WHAT = ["runs along", "looks at", "sleeps near", "paints", "is waiting by"]
WHERE = ["the beach.", "a blue door.", "the river at night.", "the crowded market."]
SENTENCES = [f"{who} {what} {where}" for who in WHO for what in WHAT for where in WHERE]
EVENTS = [
    "The council voted on {day} to close the bridge over the river at {town} for {n} weeks.",
    "Engineers found cracks in {n} of its pillars after the floods in the spring.",
    "Shopkeepers in {town} fear that they will lose much of their summer trade.",
    "The mayor said on {day} that a free ferry would run every {n} minutes.",
    "The repairs are expected to cost about {n} million, of which the state will pay half.",
    "Schools on the east bank will start {n} minutes later until the work is done.",
    "A group of residents has asked a court to stop the plan, and a hearing is set for {day}.",
    "The bridge was built over a century ago, and carries {n},000 cars a day.",
]


def articles(count: int) -> list[str]:
    rng = random.Random(0)

    def filled(event: str) -> str:
        town, day = rng.choice(["Marlow", "Ashford", "Dunmore"]), rng.choice(["Monday", "Friday"])
        return event.format(town=town, day=day, n=rng.randint(2, 40))

    return [" ".join(filled(event) for event in rng.sample(EVENTS, rng.randint(5, 8))) for _ in range(count)]


class Peer:
    """A folder in transformers, with texts put to it as Reel's manual says."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self.has_encoder = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
        kind = transformers.AutoModelForSeq2SeqLM if self.has_encoder else transformers.AutoModelForCausalLM
        self.model = kind.from_pretrained(folder, dtype=torch.float32)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.prefix = prefix

    def prompt(self, line: str) -> list[int]:
        if not self.tokenizer.chat_template:
            return self.tokenizer(self.prefix + line).input_ids
        return self.tokenizer.apply_chat_template([{"role": "user", "content": line}], add_generation_prompt=True).input_ids

    def generate(self, lines: list[str], batch: int, **options: Any) -> list[str]:
        self.tokenizer.padding_side = "right" if self.has_encoder else "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        texts = []
        for first in range(0, len(lines), batch):
            prompts = [self.prompt(line) for line in lines[first : first + batch]]
            inputs = self.tokenizer.pad({"input_ids": prompts}, return_tensors="pt")
            ids = self.model.generate(**inputs, **options)[:, 0 if self.has_encoder else inputs.input_ids.shape[1] :]
            texts += self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return texts


def translate(program: Path, folder: Path, lines: list[str], *flags: str) -> list[str]:
    command = [str(program), "translate", f"--model={folder}", "--precision=f32", "--json", "--keep-unknown", *flags]
    done = subprocess.run(command, input="\n".join(lines), encoding="utf-8", capture_output=True, check=True)
    texts = [json.loads(line)["text"] for line in done.stdout.removesuffix("\n").split("\n")]
    return [text.replace("<unk>", "") for text in texts]  # transformers drops it, where Reel by default mends it


def same_texts(what: str, ours: list[str], theirs: list[str]) -> Result:
    wrong = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    detail = f"{len(ours) - len(wrong)} of {len(ours)} are the same" + "".join(f"; {x}" for x in wrong[:2])
    return what, len(wrong) <= len(ours) / 100, detail


def logits(programs: Path, name: str, folder: Path, peer: Peer) -> Result:
    """Of a padded batch in Reel, and of each pair alone in transformers."""
    model = copy.deepcopy(peer.model).double()  # in f32, PyTorch's own gradient for GPT-2 is off by more than the tolerance
    prompts = [peer.prompt(line) for line in LINES]
    outputs = [peer.tokenizer(line, add_special_tokens=peer.has_encoder).input_ids[-24:] for line in reversed(LINES)]
    starts = [model.config.decoder_start_token_id if peer.has_encoder else prompt.pop() for prompt in prompts]
    rows, total = [], torch.zeros(())
    for prompt, start, output in zip(prompts, starts, outputs, strict=True):
        inputs = [start, *output[:-1]]
        if peer.has_encoder:
            rows.append(model(torch.tensor([prompt]), decoder_input_ids=torch.tensor([inputs])).logits[0])
        else:
            rows.append(model(torch.tensor([prompt + inputs])).logits[0, len(prompt) :])
        total = total + torch.nn.functional.cross_entropy(rows[-1], torch.tensor(output), reduction="sum")
    loss = total / sum(len(output) for output in outputs)
    weights = [(key, x) for key, x in model.named_parameters() if x.dim() == 2 and x.requires_grad]
    key, parameter = weights[len(weights) // 2]
    theirs = {"logits": torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).detach(), "loss": loss.detach()}
    theirs["gradient"] = torch.autograd.grad(loss, parameter)[0]
    targets = [[start, *output] for start, output in zip(starts, outputs, strict=True)]
    ours = in_reel(programs, "generator", folder, sources=prompts, targets=targets, parameter=key)
    return agreement(f"{name}: logits, loss and a gradient", ours, {key: x.float() for key, x in theirs.items()})


def tuned(programs: Path, name: str, folder: Path, lines: list[str], *flags: str, rate: float = 0) -> Iterator[Result]:
    """Fine-tunes in Reel, exports, and compares the greedy outputs. Without a `rate`, it is the family's own."""
    command = programs / "reel-seq2seq"
    briefly = ["--steps=10", "--batch=4", *([f"--lr={rate}"] if rate else [])]
    with tempfile.TemporaryDirectory() as work:
        Path(work, "pairs.tsv").write_text("".join(f"{line}\tOh, {line.lower()}\n" for line in SENTENCES[::3]))
        for verb in (
            ["train", f"--init-from={folder}", "--train=pairs.tsv", "--out=run", *briefly, *flags],
            ["export", "--model=run", "--out=exported"],
        ):
            subprocess.run([command, *verb], cwd=work, check=True, capture_output=True)
        with Warnings() as warnings:
            peer = Peer(Path(work, "exported"), TO_GERMAN if name == T5 else "")
        ours = translate(command, Path(work, "run"), lines, "--beam=1", "--max-length=16")
        before = translate(command, folder, lines, "--beam=1", "--max-length=16", *flags)
        theirs = peer.generate(lines, 20, max_new_tokens=16, num_beams=1, do_sample=False)
    changed = sum(a != b for a, b in zip(ours, before, strict=True))
    yield f"{name}: tuning shows in its outputs", changed > 0, f"{changed} of {len(ours)} changed"
    yield f"{name}: tuned, it opens with no warning", not warnings, f"the warnings {warnings}"
    yield same_texts(f"{name}: tuned and exported", ours, theirs)


def real_models(programs: Path, all_lines: list[str]) -> Iterator[Result]:
    command = programs / "reel-seq2seq"
    for name in (SMOL, GPT2, PYTHIA, T5, GATED_T5, BART):
        lines = all_lines if name == T5 else all_lines[:100]
        folder = download(name)
        peer = Peer(folder, TO_GERMAN if "t5" in name else "")
        flags = [f"--prefix={peer.prefix}", "--no-split-sentences"] if peer.prefix else []
        if name != PYTHIA:  # which is the manual's example of a family from outside
            yield logits(programs, name, folder, peer)
        program = programs / "gpt_neox" if name == PYTHIA else command
        length = 64 if name == T5 else 24
        ours = translate(program, folder, lines, "--beam=1", f"--max-length={length}", "--min-length=0", *flags)
        yield same_texts(f"{name}: greedy", ours, peer.generate(lines, 25, max_new_tokens=length, num_beams=1, min_length=0))
        if name == BART:
            yield same_texts(f"{name}: summaries", translate(command, folder, articles(6)), peer.generate(articles(6), 3))
        if name in (SMOL, T5):
            yield from tuned(programs, name, folder, lines[:20], *flags)


def save_marian_tokenizer(folder: Path) -> int:
    lines = SENTENCES + EVENTS + [f"Oh, {line.lower()}" for line in SENTENCES]
    for side in ("source", "target"):
        with open(folder / f"{side}.spm", "wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines), model_writer=file, vocab_size=100, minloglevel=2
            )
    model = sentencepiece.SentencePieceProcessor(model_file=str(folder / "source.spm"))
    pieces = ["</s>", "<unk>", *(model.id_to_piece(i) for i in range(3, len(model))), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({piece: i for i, piece in enumerate(pieces)}))
    files = (str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    transformers.MarianTokenizer(*files).save_pretrained(folder)
    return len(pieces)


def save_random_model(kind: str, folder: Path) -> None:
    """For the families whose real weights may not download."""
    torch.manual_seed(0)
    if kind == "marian":
        size = save_marian_tokenizer(folder)
        sizes = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in (("layers", 2), ("ffn_dim", 48))}
        config = transformers.MarianConfig(
            vocab_size=size, d_model=32, scale_embedding=True, activation_function="swish", init_std=0.3,
            pad_token_id=size - 1, decoder_start_token_id=size - 1, **sizes,
        )
        model = transformers.MarianMTModel(config)
        model.generation_config.update(num_beams=4, max_length=12, bad_words_ids=[[size - 1], [1]], renormalize_logits=True)
    else:
        AutoTokenizer.from_pretrained(download(SMOL)).save_pretrained(folder)
        scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
        rope = {"rope_type": "llama3", **scaling} if kind == "llama" else {"rope_type": "default"}
        config = transformers.AutoConfig.for_model(
            kind, vocab_size=49152, hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4,
            num_key_value_heads=2, initializer_range=0.3, rope_parameters={"rope_theta": 500.0, **rope}, eos_token_id=2,
        )
        model = transformers.AutoModelForCausalLM.from_config(config)
        model.generation_config.update(max_new_tokens=12, repetition_penalty=1.2, num_beams=2 if kind == "qwen2" else 1)
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data.add_(0.3 * torch.randn_like(parameter))
    model.save_pretrained(folder, max_shard_size="4MB")


def random_models(programs: Path) -> Iterator[Result]:
    for kind in ("llama", "qwen2", "qwen3", "marian"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            save_random_model(kind, folder)
            peer = Peer(folder)
            yield logits(programs, f"a random {kind}", folder, peer)
            ours = translate(programs / "reel-seq2seq", folder, SENTENCES)
            yield same_texts(f"a random {kind}: under its own settings", ours, peer.generate(SENTENCES, 1))
            yield from tuned(programs, f"a random {kind}", folder, SENTENCES[:20], rate=1e-2)


def generators(programs: Path, data: Path | None) -> Iterator[Result]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    lines = (data / "multi30k/test.en").read_text(encoding="utf-8").splitlines() if data else SENTENCES
    yield from random_models(programs)
    yield from real_models(programs, lines)
