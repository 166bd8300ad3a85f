#!/usr/bin/env python3
"""Downloads the data set of a recipe, and writes its train, dev and test files.

    get_data.py multi30k data/multi30k

The sets keep their makers' licences: see README.md here. The addresses below have not been tried against the real
hosts, only against local copies laid out in the same way. If one has moved, fetch the file yourself and give --file.
"""

import argparse
import csv
import gzip
import hashlib
import io
import itertools
import os
import re
import sys
import urllib.request
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

GITHUB = "raw.githubusercontent.com"
MULTI30K = f"{GITHUB}/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1"
CMUDICT = f"{GITHUB}/microsoft/CNTK/2db0ec114a03ffaa2018a59f338211bcc99d1b3d/Examples/SequenceToSequence/CMUDict/Data"
SIGMORPHON = f"{GITHUB}/sigmorphon/2020/3d9bb3658b6a964ccd127e2a6781665262516bf6/task1/data"
TATOEBA = "www.manythings.org/anki/cmn-eng.zip"
DIALOGUE = "github.com/jfainberg/self_dialogue_corpus/archive/HEAD.zip"
SPLITS = ("train", "dev", "test")

Fetch = Callable[[str], bytes]
Files = dict[str, list[str]]  # the lines of each file to write


def lines_of(data: bytes) -> list[str]:
    return [line.rstrip("\r") for line in data.decode("utf-8-sig").removesuffix("\n").split("\n")]


def split_by_key(rows: Iterable[tuple[str, str]]) -> Files:
    """Of rows (key, line), one key in 25 goes to dev and one to test, by its text alone."""
    files: Files = {f"{split}.tsv": [] for split in SPLITS}
    for key, line in rows:
        lot = int.from_bytes(hashlib.sha256(key.lower().encode()).digest()[:4], "big") % 25
        files[{0: "dev.tsv", 1: "test.tsv"}.get(lot, "train.tsv")].append(line)
    return files


def multi30k(fetch: Fetch) -> Files:
    """The raw text and, for comparing with papers, the makers' lower-cased and tokenised text."""
    files: Files = {}
    for split, theirs in zip(SPLITS, ("train", "val", "test_2016_flickr"), strict=True):
        for language in ("de", "en", "fr"):
            files[f"{split}.{language}"] = lines_of(gzip.decompress(fetch(f"{MULTI30K}/raw/{theirs}.{language}.gz")))
        for language in ("de", "en"):
            files[f"tokenised/{split}.{language}"] = lines_of(fetch(f"{MULTI30K}/tok/{theirs}.lc.norm.tok.{language}"))
    return files


def cmudict(fetch: Fetch) -> Files:
    return {
        f"{split}.tsv": [line.replace("  ", "\t", 1) for line in lines_of(fetch(f"{CMUDICT}/cmudict-0.7b.{theirs}"))]
        for split, theirs in zip(SPLITS, ("train-dev-20-21", "train-dev-1-21", "test"), strict=True)
    }


def sigmorphon(fetch: Fetch) -> Files:
    return {
        f"{language}/{split}.tsv": lines_of(fetch(f"{SIGMORPHON}/{split}/{language}_{split}.tsv"))
        for language in ("fre", "gre", "hun", "kor", "vie")
        for split in SPLITS
    }


def tatoeba(fetch: Fetch) -> Files:
    """An English sentence may have several translations, which stay together. The credits stay in a third column."""
    data = fetch(TATOEBA)
    if zipfile.is_zipfile(io.BytesIO(data)):
        data = zipfile.ZipFile(io.BytesIO(data)).read("cmn.txt")
    return split_by_key((line.split("\t")[0], line) for line in lines_of(data))


def film_chats(archive: zipfile.ZipFile) -> list[list[str]]:
    """The makers keep a chat in each row of a CSV file, and list the writers whose work they rejected."""
    names = sorted(archive.namelist())
    blocked = {w for name in names if name.endswith("/blocked_workers.txt") for w in lines_of(archive.read(name))}
    chats = {}
    for name in filter(re.compile(r".*/corpus/movies/.*\.csv").fullmatch, names):
        for row in csv.DictReader(io.StringIO(archive.read(name).decode("utf-8-sig"), newline="")):
            if not row.get("Reject") and row["WorkerId"] not in blocked:
                turns = (row.get(f"Answer.sentence{i}") or "" for i in range(1, len(row)))
                chats[row["AssignmentId"]] = [" ".join(turn.split()) for turn in turns if turn.strip() not in ("", "{}")]
    return list(chats.values())


def chat(fetch: Fetch) -> Files:
    """Each turn is the reply to the one before, and a chat's pairs stay together."""
    data = fetch(DIALOGUE)
    if zipfile.is_zipfile(io.BytesIO(data)):
        chats = film_chats(zipfile.ZipFile(io.BytesIO(data)))
    else:  # a chat on each line: its topic and its turns, with tabs between
        chats = [line.split("\t")[1:] for line in lines_of(data)]
    return split_by_key(("\t".join(turns), f"{a}\t{b}") for turns in chats for a, b in itertools.pairwise(turns))


SETS = {"multi30k": multi30k, "cmudict": cmudict, "sigmorphon": sigmorphon, "tatoeba-zh": tatoeba, "chat": chat}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--file", type=Path, help="for tatoeba-zh and chat: the archive or its text, if you have it")
    parser.add_argument("--prefix", default="https://", help="goes before each address, as file:///copies/ for a copy")
    args = parser.parse_args()
    if args.file and args.name not in ("tatoeba-zh", "chat"):
        parser.error(f"{args.name} has several files; give a copy of them with --prefix")

    def fetch(address: str) -> bytes:
        if args.file:
            return bytes(args.file.read_bytes())
        print(f"Fetching {args.prefix}{address}", file=sys.stderr)
        request = urllib.request.Request(args.prefix + address, headers={"User-Agent": "reel-get-data"})
        with urllib.request.urlopen(request, timeout=60) as response:
            return bytes(response.read())

    try:
        files = SETS[args.name](fetch)
        if not any(files.values()):
            raise ValueError("it holds no pairs")
        if taken := [name for name in files if os.path.lexists(args.folder / name)]:
            raise ValueError(f"{args.folder} has a {taken[0]} already; move it, or choose another folder")
        for name, lines in files.items():
            path = args.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes("".join(line + "\n" for line in lines).encode())
            print(f"{path}: {len(lines)} lines", file=sys.stderr)
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        sys.exit(f"get_data.py: cannot get {args.name}: {error}")


if __name__ == "__main__":
    main()
