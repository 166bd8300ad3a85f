"""The pretrained models, from Hugging Face's hub into its usual cache."""

from pathlib import Path

from huggingface_hub import snapshot_download

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
T5 = "google-t5/t5-small"
TO_GERMAN = "translate English to German: "


def download(name: str, *files: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=[*files] or ["*.json", "*.txt", "*.model", "model.safetensors"]))
