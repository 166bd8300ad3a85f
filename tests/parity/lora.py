"""Adapters that PEFT makes and trains, beside the same in Reel."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import peft
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor

from parity.generators import GPT2, SMOL
from parity.results import Result, compare
from peer.hub import T5, download

STEPS = 10


def beside_peft(programs: Path, name: str, folder: Path) -> Iterator[Result]:
    is_causal = name != T5
    kind = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModelForSeq2SeqLM
    torch.manual_seed(0)
    source, target = torch.randint(20, 30000, (2, 0 if is_causal else 9)), torch.randint(20, 30000, (2, 16))

    def base() -> torch.nn.Module:
        return kind.from_pretrained(download(name), dtype=torch.float32)

    def logits(model: torch.nn.Module) -> Tensor:
        return (model(input_ids=target) if is_causal else model(input_ids=source, decoder_input_ids=target)).logits

    config = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", fan_in_fan_out=name == GPT2)
    model = peft.get_peft_model(base(), config).eval()
    for key, parameter in model.named_parameters():
        if "lora_B" in key:
            torch.nn.init.normal_(parameter, std=0.005)
    model.save_pretrained(folder / "start")
    save_file({"source": source, "target": target}, folder / "batch.safetensors")
    subprocess.run([programs / "reel-parity", "lora", folder], check=True)
    ours = load_file(folder / "results.safetensors")
    yield compare(f"{name}: the logits of PEFT's adapter", {"": ours["first logits"]}, {"": logits(model)}, 1e-4, 0)

    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-4)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(logits(model)[:, :-1].flatten(0, 1), target[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    gap = float((ours["losses"] - torch.tensor(losses)).abs().max())
    yield f"{name}: ten losses", gap <= 1e-4, f"from {losses[0]:.3f} to {losses[-1]:.3f}, and at most {gap:.2g} apart"

    trained = peft.PeftModel.from_pretrained(base(), folder / "trained").eval()
    yield compare(f"{name}: the logits of Reel's adapter", {"": ours["last logits"]}, {"": logits(trained)}, 1e-4, 0)


def lora(programs: Path) -> Iterator[Result]:
    for name in (SMOL, GPT2, T5):
        with tempfile.TemporaryDirectory() as folder:
            yield from beside_peft(programs, name, Path(folder))
