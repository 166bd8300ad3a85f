"""Runs examples/seq2seq/recipes/get_data.py against made-up files, laid out as the real hosts have theirs."""

import gzip
import io
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples/seq2seq/recipes/get_data.py"
GITHUB = "raw.githubusercontent.com"
SPLITS = ("train", "dev", "test")


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


class GetData(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)

    def serve(self, address, data):
        (self.root / address).parent.mkdir(parents=True, exist_ok=True)
        (self.root / address).write_bytes(data)

    def get(self, name):
        command = [sys.executable, SCRIPT, name, self.root / "out", "--prefix", self.root.as_uri() + "/"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def lines(self, name):
        return (self.root / "out" / name).read_text(encoding="utf-8").splitlines()

    def test_multi30k_is_unpacked_and_renamed(self):
        folder = f"{GITHUB}/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1"
        for name in (f"{split}.{x}" for split in ("train", "val", "test_2016_flickr") for x in ("de", "en", "fr")):
            self.serve(f"{folder}/raw/{name}.gz", gzip.compress(f"{name}\n\nä\n".encode()))
            self.serve(f"{folder}/tok/{name.replace('.', '.lc.norm.tok.')}", name.encode())
        self.get("multi30k")
        self.assertEqual(self.lines("dev.fr"), ["val.fr", "", "ä"])
        self.assertEqual(self.lines("tokenised/test.de"), ["test_2016_flickr.de"])

    def test_cmudict_gets_a_tab(self):
        folder = f"{GITHUB}/microsoft/CNTK/2db0ec114a03ffaa2018a59f338211bcc99d1b3d/Examples/SequenceToSequence/CMUDict"
        for name, word in (("train-dev-20-21", b"A"), ("train-dev-1-21", b"B"), ("test", b"C")):
            self.serve(f"{folder}/Data/cmudict-0.7b.{name}", word + b"  S IY\r\n")
        self.get("cmudict")
        self.assertEqual([self.lines(f"{split}.tsv") for split in SPLITS], [[f"{x}\tS IY"] for x in "ABC"])

    def test_sigmorphon_has_a_folder_for_each_language(self):
        folder = f"{GITHUB}/sigmorphon/2020/3d9bb3658b6a964ccd127e2a6781665262516bf6/task1/data"
        for language in ("fre", "gre", "hun", "kor", "vie"):
            for split in SPLITS:
                self.serve(f"{folder}/{split}/{language}_{split}.tsv", f"{language}\t{split}\n".encode())
        self.get("sigmorphon")
        self.assertEqual(self.lines("kor/test.tsv"), ["kor\ttest"])

    def test_tatoeba_is_split_by_source(self):
        rows = [f"Hi {i}.\t{text}\tCC-BY" for i in range(300) for text in ("嗨", "你好")]
        self.serve("www.manythings.org/anki/cmn-eng.zip", zipped({"_about.txt": "", "cmn.txt": "\n".join(rows)}))
        self.get("tatoeba-zh")
        parts = [self.lines(f"{split}.tsv") for split in SPLITS]
        self.assertCountEqual([row for part in parts for row in part], rows)
        self.assertTrue(all(parts))
        self.assertEqual(sum(len({row.split("\t")[0] for row in part}) for part in parts), 300)

    def test_chats_become_pairs_without_the_rejected(self):
        chats = (
            "AssignmentId,WorkerId,Answer.sentence1,Answer.sentence10,Answer.sentence2,Answer.sentence3,"
            + ",".join(f"Other{i}" for i in range(5))
            + ',Reject\n1,good,"Hi,\nyou",Bye,Hello,{}\n2,bad,a,b,c,d\n3,good,a,b,c,d,,,,,,x\n'
        )
        files = {"x/blocked_workers.txt": "bad\n", "x/corpus/movies/a.csv": chats, "x/corpus/music/b.csv": "broken"}
        self.serve("github.com/jfainberg/self_dialogue_corpus/archive/HEAD.zip", zipped(files))
        self.get("chat")
        pairs = [row for split in SPLITS for row in self.lines(f"{split}.tsv")]
        self.assertEqual(pairs, ["Hi, you\tHello", "Hello\tBye"])

    def test_a_file_that_is_there_stays_and_nothing_is_written(self):
        self.serve("www.manythings.org/anki/cmn-eng.zip", b"Hi.\tx\n")
        self.serve("out/test.tsv", b"mine\n")
        outcome = self.get("tatoeba-zh")
        self.assertEqual(outcome.returncode, 1)
        self.assertIn("test.tsv already", outcome.stderr)
        self.assertEqual(self.lines("test.tsv"), ["mine"])
        self.assertFalse((self.root / "out/train.tsv").exists())

    def test_a_missing_file_is_one_message_and_writes_nothing(self):
        outcome = self.get("cmudict")
        self.assertEqual(outcome.returncode, 1)
        self.assertIn("cannot get cmudict", outcome.stderr)
        self.assertNotIn("Traceback", outcome.stderr)
        self.assertFalse((self.root / "out").exists())


if __name__ == "__main__":
    unittest.main()
