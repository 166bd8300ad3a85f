"""Times transformers or PEFT on one of reel-bench's workloads on a language model, and prints a line as that does.

python -m peer.language_model FOLDER lm-prompt|lm-lora THREADS
"""

import json
import resource
import sys
import time
from collections.abc import Callable

import peft
import torch
import transformers

TOKENS = 512


def work_for(name: str, model: torch.nn.Module) -> Callable[[], object]:
    ids = torch.randint(model.config.vocab_size, (1, TOKENS))
    if name == "lm-prompt":
        return torch.inference_mode()(lambda: model(ids, logits_to_keep=1))

    adapted = peft.get_peft_model(model, peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")).train()
    optimizer = torch.optim.AdamW([p for p in adapted.parameters() if p.requires_grad], 1e-4, fused=True)
    rows = ids.view(4, -1)

    def step() -> None:
        optimizer.zero_grad()
        adapted(rows, labels=rows, use_cache=False).loss.backward()
        optimizer.step()

    return step


def main(folder: str, name: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    work = work_for(name, transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32))
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"rate": TOKENS / min(times), "peak_mib": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
