"""Pretrained tokenizers, in Reel and in transformers. Import this as `parity.tokenizers`, since a package has its name."""

import io
import json
import random
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sentencepiece
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer

from parity.generators import BART, GATED_T5, GPT2, PYTHIA, SMOL
from parity.pretrained import ALBERT, BERT, LINES, MULTILINGUAL, RANKER, ROBERTA, TAGGER, XLM_R
from parity.results import Result
from peer.hub import MINILM, T5, download

Json = dict[str, Any]

REAL = [
    SMOL, GPT2, PYTHIA, BART, ROBERTA, XLM_R, MULTILINGUAL, TAGGER, RANKER, MINILM, BERT,
    "google-bert/bert-base-multilingual-cased", ALBERT, T5, GATED_T5,
]
SETTINGS = ["config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]
OLDER = ["vocab.txt", "vocab.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model", "tokenizer.model"]

# Within the data folder, with how many lines to take from each.
SOURCES = {
    **{f"multi30k/train.{language}": 1500 for language in ("en", "de", "fr")},
    **{f"sigmorphon/{language}/train.tsv": 400 for language in ("fre", "gre", "hun", "kor", "vie")},
    "tatoeba/cmn.txt": 2000,
    "sst2/train.tsv": 1000,
    "dialogue/movies.tsv": 500,
}

GENERATED_LINES = 10_000
LINES_FOR_VARIANTS = 2000
RANDOM_ROWS = 1000  # of ids, which cut characters in two and put special tokens anywhere

SAMPLE = """The quick brown fox doesn't jump; they're SURE it'S a short report, and we've seen I'd do not know .
Über die Straße fährt ein Mädchen, ẞ İstanbul ıI ǅ Œuvres déjà vu, ça c'est l'été ! e\u0301 a\u0323\u0308 o\u0308\u0323
Съешь же ещё этих мягких булок ΟΔΟΣ Οδυσσεύς Հայերեն ქართული שָׁלוֹם עולם مَرْحَبًا بالعالم ١٢٣ ﷺ ﻻ
नमस्ते दुनिया क्षि १२३ বাংলা தமிழ் ภาษาไทยง่ายนิดเดียว น้ำ ລາວ ខ្មែរ မြန်မာ አማርኛ Tiếng Việt rất đẹp
我喜欢苹果。 東京タワーへ行きました、 ｶﾞｷﾞ ＡＢＣ１２３ 𠮷野家 한국어 공부 \u1112\u1161\u11ab ㈱ ﬁne ½ x² Ⅻ ™ … — “quoted” «so»
👍🏽 👨‍👩‍👧 🇩🇪 ❤️ 1️⃣ ∑∫√≠ €3.50 $1,000.00 1999, 666 0000000 3.14159 2024-01-01 ``so'' ' n't 's ? ! , ## ##ing ▁ ▁▁a Ġ
def f(x_1): return{"a":[1,2]} if(i<=n&&!p){++i;} #include<vector> </div> a->b::c ==== ---- //// \\n https://a.org/?q=1&b=%20
[MASK] [CLS] [SEP] [UNK] [unused1] <s> </s> <unk> <pad> <mask> <extra_id_0> <extra_id_99> <|endoftext|> <|im_start|>
<|im_end|> <|eot_id|> <0x0A> >>fr<< >>xx<< ort COVID covid <left> <right> <own>"""
WORDS = SAMPLE.split()
GAPS = [" "] * 30 + [""] * 6 + ["  ", "    ", "\t", "\n", "\n\n", "\r\n", " \n ", "\n    ", *"\0\x04\x0b\x1c\x7f\x85\xa0\xad"]
GAPS += [*"\u0301\u180e\u2003\u200b\u200d\u2028\u202f\u3000\ue000\ufeff\ufffd"]
BLOCKS = [(0x20, 0x7E), (0xA0, 0x377), (0x400, 0x4FF), (0x900, 0x97F), (0x1E00, 0x1EFF), (0x2000, 0x2064), (0x2100, 0x2189),
          (0x3041, 0x30FF), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3), (0xFF01, 0xFFBE), (0x1F600, 0x1F64F)]

LLAMA3_PATTERN = (r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
                  r"|\s*[\r\n]+|\s+(?!\S)|\s+")


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def real_lines(data: Path) -> list[str]:
    lines = []
    for name, count in SOURCES.items():
        every = lines_of(data / name)
        lines += every[:: len(every) // count][:count]
    return lines


def generated_lines() -> list[str]:
    chance = random.Random(0)

    def word() -> str:
        if chance.random() < 0.85:
            return chance.choice(WORDS)
        return "".join(chr(chance.randint(*block)) for block in [chance.choice(BLOCKS)] * chance.randint(1, 5))

    def line() -> str:
        start = chance.choice(GAPS) if chance.random() < 0.2 else ""
        text = start + "".join(word() + chance.choice(GAPS) for _ in range(chance.randint(1, 12)))
        return text.removesuffix(" ") if chance.random() < 0.8 else text

    return [*LINES, " ", *(line() for _ in range(GENERATED_LINES - len(LINES) - 1))]


def answers(folder: Path, side: str, lines: list[str], rows: list[list[int]], silent: list[int]) -> Json:
    """What transformers gives, under the names that reel-parity uses."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    if side == "target":
        tokenizer._switch_to_target_mode()
        tokenizer._switch_to_input_mode = lambda: None
    ids = tokenizer(lines, add_special_tokens=False).input_ids
    pairs = tokenizer(lines, lines[1:] + lines[:1], return_token_type_ids=True)
    return {
        "size": len(tokenizer),
        "special_tokens": tokenizer.special_tokens_map,
        "chat_template": tokenizer.chat_template or "",
        "ids": ids,
        "singles": tokenizer(lines).input_ids,
        "pairs": [list(pair) for pair in zip(pairs.input_ids, pairs.token_type_ids, strict=True)],
        "texts": [tokenizer.decode([i for i in row if i not in silent]) for row in ids + rows],
    }


def settle_ties(ours: Json, theirs: Json) -> int:
    """Versions of SentencePiece break a tie, such as "6 66" against "66 6", differently. This passes the lines whose
    ids differ only in their order, and counts them."""
    rows = enumerate(zip(ours["ids"], theirs["ids"], strict=True))
    tied = [i for i, (a, b) in rows if a != b and sorted(a) == sorted(b)]
    for i in tied:
        ours["ids"][i], ours["singles"][i] = theirs["ids"][i], theirs["singles"][i]
        for pair in ((i - 1) % len(ours["pairs"]), i):
            ours["pairs"][pair] = theirs["pairs"][pair]
    return len(tied)


def compared(programs: Path, what: str, model: Path, lines: list[str], side: str = "source") -> Result:
    """transformers opens the files that Reel would export, which must be those of the folder, if it is one."""
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "exported")
        exported.mkdir()

        def in_reel(lines: list[str], rows: list[list[int]]) -> Json:
            job = {"model": str(model), "side": side, "lines": lines, "random_ids": rows}
            Path(folder, "job.json").write_text(json.dumps(job))
            subprocess.run([programs / "reel-parity", "tokenizer", folder], check=True)
            return json.loads(Path(folder, "results.json").read_text(encoding="utf-8"))

        chance, size = random.Random(0), in_reel([], [])["size"]
        rows = [[chance.randrange(chance.choice([size, min(size, 400)])) for _ in range(8)] for _ in range(RANDOM_ROWS)]
        ours = in_reel(lines, rows)
        silent = ours.pop("silent")
        if model.is_dir():
            shutil.copy(model / "config.json", exported)
            if any(file.read_bytes() != (model / file.name).read_bytes() for file in exported.iterdir()):
                return what, False, "an exported file is not the folder's"
            if answers(exported, side, lines[:100], [], silent) != answers(model, side, lines[:100], [], silent):
                return what, False, "transformers reads the exported files otherwise than the folder"
        theirs = answers(model if model.is_dir() else exported, side, lines, rows, silent)

    faults = [f"{key} is {ours[key]!r:.200}, not {theirs[key]!r:.200}"
              for key in ("size", "special_tokens", "chat_template") if ours[key] != theirs[key]]
    ties = settle_ties(ours, theirs) if (model / "source.spm").exists() else 0
    for key in ("ids", "singles", "pairs", "texts"):
        wrong = [(case, a, b) for case, a, b in zip([*lines, *rows], ours[key], theirs[key], strict=False) if a != b]
        if wrong:
            case, a, b = min(wrong, key=lambda each: len(each[0]))
            faults.append(f"{len(wrong)} {key} differ, as for {case!a:.200}: {a!a:.200}, not {b!a:.200}")
    same = f"the ids, pairs and decoded text of {len(lines)} lines are the same, and the text of {len(rows)} random rows"
    return what, not faults, "; ".join(faults) or same + (f", but for {ties} lines with a tie" if ties else "")


def copied(model: Path, folder: Path, names: list[str], **settings: Any) -> Path:
    """Those of the files that the model has, with changes to tokenizer_config.json."""
    folder.mkdir()
    for name in SETTINGS + names:
        if (model / name).exists():
            shutil.copyfile(model / name, folder / name)
    if settings:
        path = folder / "tokenizer_config.json"
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
    return folder


def new_folder(folder: Path, model_type: str, **settings: Any) -> Path:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def trained_pieces(lines: list[str], **options: Any) -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=model, vocab_size=2500,
                                             character_coverage=0.98, hard_vocab_limit=False, minloglevel=2, **options)
    return model.getvalue()


def llama2_folders(scratch: Path, lines: list[str]) -> Iterator[tuple[str, Path]]:
    older = new_folder(scratch / "llama2", "llama", tokenizer_class="LlamaTokenizer", add_bos_token=True)
    (older / "tokenizer.model").write_bytes(
        trained_pieces(lines, model_type="bpe", byte_fallback=True, split_digits=True, user_defined_symbols=["<own>"],
                       normalization_rule_name="identity", remove_extra_whitespaces=False))
    yield "by tokenizer.model", older
    yield "under legacy", copied(older, scratch / "legacy", OLDER, legacy=True, add_eos_token=True)
    yield "with no prefix space", copied(older, scratch / "no-prefix", OLDER, add_prefix_space=False)

    # Llama 2's own tokenizer.json marks the spaces in its normalizer.
    tokenizer = AutoTokenizer.from_pretrained(older).backend_tokenizer
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.pre_tokenizer = None
    tokenizer.model.unk_token = "<unk>"
    newer = copied(older, scratch / "llama2-json", [])
    tokenizer.save(str(newer / "tokenizer.json"))
    yield "by tokenizer.json", newer
    yield "under the general class", copied(newer, scratch / "llama2-general", ["tokenizer.json"], tokenizer_class=None)


def trained_bytes(lines: list[str], special: list[str], ignore_merges: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    split = pre_tokenizers.Split(Regex(LLAMA3_PATTERN), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(lines, trainers.BpeTrainer(vocab_size=2000, initial_alphabet=alphabet, show_progress=False))
    tokenizer.add_special_tokens(special)
    return tokenizer


def llama3_folder(scratch: Path, lines: list[str]) -> Path:
    start, end = "<|begin_of_text|>", "<|eot_id|>"
    folder = new_folder(scratch / "llama3", "llama", tokenizer_class="PreTrainedTokenizerFast", bos_token=start,
                        eos_token=end, clean_up_tokenization_spaces=True)
    tokenizer = trained_bytes(lines, [start, end], ignore_merges=True)
    template = processors.TemplateProcessing(f"{start} $A", f"{start} $A {start}:1 $B:1",
                                             [(start, tokenizer.token_to_id(start))])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    described = json.loads(tokenizer.to_str())
    del described["model"]["merges"][-300:]  # so that only ignore_merges reaches their tokens
    (folder / "tokenizer.json").write_text(json.dumps(described))
    (folder / "chat_template.jinja").write_text("{{ bos_token }}")
    return folder


def qwen2_folders(scratch: Path, lines: list[str]) -> Iterator[tuple[str, Path]]:
    tokenizer = trained_bytes(lines, ["<|endoftext|>", "<|im_start|>", "<|im_end|>"], ignore_merges=False)
    listed = {i: token.__getstate__() for i, token in tokenizer.get_added_tokens_decoder().items()}
    folder = new_folder(scratch / "qwen2", "qwen2", tokenizer_class="Qwen2Tokenizer", eos_token="<|im_end|>",
                        unk_token=None, bos_token=None, added_tokens_decoder=listed)
    older = copied(folder, scratch / "qwen2-older", [])
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer.model.save(str(older))
    yield "by tokenizer.json", folder
    yield "by vocab.json", older


def marian_folder(scratch: Path, lines: list[str], separate: bool) -> Path:
    folder = new_folder(scratch / f"marian-{separate}", "marian", separate_vocabs=separate)
    pieces = []
    for name, some in (("source.spm", lines[::2]), ("target.spm", [line.upper() for line in lines[1::2]])):
        (folder / name).write_bytes(trained_pieces(some))
        model = sentencepiece.SentencePieceProcessor(model_file=str(folder / name))
        pieces.append([model.id_to_piece(i) for i in range(3, len(model))])
    fewest = min(map(len, pieces))  # transformers gives the source's size for both sides
    separately = {"vocab.json": pieces[0][:fewest], "target_vocab.json": pieces[1][:fewest]}
    for name, own in (separately if separate else {"vocab.json": pieces[1] + pieces[0]}).items():
        tokens = dict.fromkeys(["</s>", "<unk>", ">>fr<<", *own, "<pad>"])
        (folder / name).write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    return folder


def variants(scratch: Path, real: dict[str, Path]) -> Iterator[tuple[str, Path]]:
    """The steps and options that no real folder above reaches under its own class."""
    for i, name in enumerate((SMOL, ROBERTA, BERT, ALBERT, GATED_T5)):
        folder = copied(real[name], scratch / f"general-{i}", ["tokenizer.json"], tokenizer_class="TokenizersBackend")
        yield f"{name} under the general class", folder

    added = [AddedToken("ort", single_word=True), AddedToken("COVID"), AddedToken("<left>", lstrip=True),
             AddedToken("<right>", rstrip=True, normalized=False), AddedToken("Straße fährt")]
    for i, name in enumerate((BERT, ROBERTA, T5)):
        folder = copied(real[name], scratch / f"added-{i}", [])
        tokenizer = AutoTokenizer.from_pretrained(real[name])
        tokenizer.add_tokens(added)
        tokenizer.save_pretrained(folder)
        yield f"{name} with added tokens", folder

    yield f"{BERT} with accents", copied(real[BERT], scratch / "accents", OLDER, strip_accents=False,
                                         tokenize_chinese_chars=False, additional_special_tokens=["[unused1]", "<own>"])
    yield f"{ROBERTA} with a prefix space", copied(real[ROBERTA], scratch / "prefix", OLDER, add_prefix_space=True)


def version_1_files(scratch: Path, real: dict[str, Path]) -> Iterator[tuple[str, Path]]:
    for family, name in (("bert", BERT), ("albert", ALBERT), ("t5", T5)):
        described = json.loads((real[name] / "tokenizer.json").read_text(encoding="utf-8"))
        vocab, is_bert = described["model"]["vocab"], family == "bert"
        old = {
            "family": family, "lowercase": family != "t5", "strip_accents": family != "t5", "isolate_ideographs": True,
            "pieces": sorted(vocab, key=vocab.get) if is_bert else [piece for piece, _ in vocab],
            "scores": [] if is_bert else [score for _, score in vocab],
            "literal": {token["content"]: token["id"] for token in described["added_tokens"]},
            "normalized": {"COVID": len(vocab) + 2},
        }
        path = scratch / f"{family}.tokenizer"
        normalizer = b"" if is_bert else (real[name] / "spiece.model").read_bytes()
        path.write_bytes(b'{"version":1,"kind":"pretrained"}\n' + json.dumps(old).encode() + b"\n" + normalizer)
        yield f"{name} from format version 1", path


def tokenizers(programs: Path, data: Path | None) -> Iterator[Result]:
    transformers.logging.set_verbosity_error()
    warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")
    lines = generated_lines() + (real_lines(data) if data else [])
    few = lines[:LINES_FOR_VARIANTS]
    real = {name: download(name, "tokenizer.json", *SETTINGS, *OLDER) for name in REAL}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for i, (name, model) in enumerate(real.items()):
            if (model / "tokenizer.json").exists():
                yield compared(programs, f"{name} by tokenizer.json", model, lines)
            older = [file for file in OLDER if (model / file).exists()]
            if older and "paraphrase" not in name:  # it has the general class, which reads only tokenizer.json
                yield compared(programs, f"{name} by {older[0]}", copied(model, scratch / str(i), older), lines)

        for how, folder in llama2_folders(scratch, few):
            yield compared(programs, f"a made-up Llama 2 {how}", folder, lines)
        yield compared(programs, "a made-up Llama 3", llama3_folder(scratch, few), lines)
        for how, folder in qwen2_folders(scratch, few):
            yield compared(programs, f"a made-up Qwen2 {how}", folder, lines)
        for separate in (False, True):
            folder = marian_folder(scratch, few, separate)
            how = "two vocabularies" if separate else "one vocabulary"
            # With two, transformers decodes only the target's ids.
            for side in ("target",) if separate else ("source", "target"):
                yield compared(programs, f"a made-up Marian with {how}: the {side}", folder, lines, side)

        for what, path in (*variants(scratch, real), *version_1_files(scratch, real)):
            yield compared(programs, what, path, few)
