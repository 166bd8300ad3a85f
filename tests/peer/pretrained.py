"""Times t5-small in CTranslate2, or MiniLM in ONNX Runtime, from text to result, and prints a JSON line.

    python -m peer.pretrained translate|embed FOLDER LINES f32|int8 THREADS BATCH BEAM

The folder is what `prepare` made. Both peers batch lines of like length.
"""

import json
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy
from tokenizers import Tokenizer

from peer.hub import T5, TO_GERMAN, download

Run = Callable[[list[str]], object]


def prepare(folder: Path) -> None:
    """Converts t5-small, and has ONNX Runtime's own tools fuse MiniLM's layers and quantize them."""
    from ctranslate2.converters import TransformersConverter
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    TransformersConverter(str(download(T5))).convert(str(folder), force=True)
    shutil.copy(download(T5) / "tokenizer.json", folder / "t5.json")
    minilm = download("Xenova/all-MiniLM-L6-v2", "tokenizer.json", "onnx/model.onnx")
    shutil.copy(minilm / "tokenizer.json", folder / "minilm.json")
    shutil.copy(minilm / "onnx/model.onnx", folder / "plain.onnx")
    optimize_model(str(folder / "plain.onnx"), "bert", 12, 384).save_model_to_file(str(folder / "f32.onnx"))
    quantize_dynamic(folder / "f32.onnx", folder / "int8.onnx", extra_options={"DefaultTensorType": 1})


def translator(folder: Path, precision: str, threads: int, batch: int, beam: int) -> Run:
    import ctranslate2

    tokenizer = Tokenizer.from_file(str(folder / "t5.json"))
    model = ctranslate2.Translator(str(folder), compute_type=precision.replace("f32", "float32"), intra_threads=threads)

    def run(lines: list[str]) -> list[str]:
        sources = [each.tokens for each in tokenizer.encode_batch([TO_GERMAN + line for line in lines])]
        results = model.translate_batch(sources, max_batch_size=batch, beam_size=beam)
        return [tokenizer.decoder.decode(result.hypotheses[0]) for result in results]

    return run


def embedder(folder: Path, precision: str, threads: int, batch: int) -> Run:
    import onnxruntime

    tokenizer = Tokenizer.from_file(str(folder / "minilm.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    model = onnxruntime.InferenceSession(folder / f"{precision}.onnx", options)

    def run(lines: list[str]) -> list[numpy.ndarray]:
        rows, vectors = sorted((each.ids for each in tokenizer.encode_batch(lines)), key=len), []
        for some in (rows[first : first + batch] for first in range(0, len(rows), batch)):
            ids = numpy.array([row + [0] * (len(some[-1]) - len(row)) for row in some])
            mask = (ids != 0).astype("int64")
            states = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})[0]
            sums = (mask[:, None].astype("float32") @ states)[:, 0]
            vectors.append(sums / numpy.linalg.norm(sums, axis=1, keepdims=True))
        return vectors

    return run


def main() -> None:
    task, folder, path, precision = sys.argv[1:5]
    threads, batch, beam = map(int, sys.argv[5:])
    settings = (Path(folder), precision, threads, batch)
    run = translator(*settings, beam) if task == "translate" else embedder(*settings)
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    run(lines[:1])
    start = time.perf_counter()
    run(lines)
    print(json.dumps({"rate": len(lines) / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main()
