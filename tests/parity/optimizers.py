"""Every optimizer and schedule in PyTorch: the weights after the twenty steps of optimizers.cpp, in f64."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn, optim
from torch.optim import lr_scheduler as schedules
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from parity.results import Result, Tensors, compare, written

OPTIMIZERS: dict[str, Callable[[list[Tensor]], optim.Optimizer]] = {
    "SGD": lambda p: optim.SGD(p, 0.1, 0.9, 0.2, 0.1),
    "SGD Nesterov": lambda p: optim.SGD(p, momentum=0.5, nesterov=True),
    "Adam": lambda p: optim.Adam(p, 0.1, weight_decay=0.1),
    "Adam clipped": optim.Adam,
    "AdamW": optim.AdamW,
    "AdamW in groups": lambda p: optim.AdamW([{"params": p[0]}, {"params": p[1], "lr": 0.05, "weight_decay": 0}], 0.1),
    "Muon": lambda p: optim.Muon(p[:1], adjust_lr_fn="match_rms_adamw"),
    "Muon clipped": lambda p: optim.Muon(p[:1], 0.05, momentum=0.8, ns_steps=3, adjust_lr_fn="match_rms_adamw"),
    "RMSprop": optim.RMSprop,
    "RMSprop centered": lambda p: optim.RMSprop(p, alpha=0.9, weight_decay=0.1, momentum=0.5, centered=True),
    "Adagrad": optim.Adagrad,
    "Adagrad decayed": lambda p: optim.Adagrad(p, 0.1, 0.2, 0.1, 2),
}
SCHEDULES: dict[str, Callable[[optim.Optimizer], schedules.LRScheduler]] = {
    "linear_decay": lambda o: schedules.LinearLR(o, 1, 0, 15),
    "exponential_decay": lambda o: schedules.ExponentialLR(o, 0.9),
    "cosine_decay": lambda o: schedules.CosineAnnealingLR(o, 20, 0.01),
    "step_decay": lambda o: schedules.StepLR(o, 6, 0.5),
    "inverse_sqrt": lambda o: schedules.LambdaLR(o, lambda n: 5**0.5 * min((n + 1) ** -0.5, (n + 1) * 5**-1.5)),
    "warmup": lambda o: schedules.LinearLR(o, 0.2, 1, 4),
    "Plateau": lambda o: schedules.ReduceLROnPlateau(o, factor=0.5, patience=2, cooldown=1, min_lr=0.02),
}


def descend(name: str) -> Tensors:
    matrix = nn.Parameter(torch.linspace(-1, 2.2, 21, dtype=torch.float64).view(3, 7))
    vector = nn.Parameter(torch.linspace(-1, 2.2, 7, dtype=torch.float64))
    model = nn.ParameterDict({"matrix": matrix, "vector": vector})
    optimizer = OPTIMIZERS.get(name, lambda p: optim.SGD(p, 0.1))([matrix, vector])
    all_optimizers = [optimizer]
    if name.startswith("Muon"):  # PyTorch's takes matrices alone
        all_optimizers.append(optim.AdamW([vector], optimizer.defaults["lr"], weight_decay=0.1))
    schedule = SCHEDULES[name](optimizer) if name in SCHEDULES else None
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.8))
    average.update_parameters(model)
    for step in range(20):
        model.zero_grad()
        (matrix * vector + step).sin().square().sum().backward()
        if name.endswith("clipped"):
            nn.utils.clip_grad_norm_(model.parameters(), 3)
        with mock.patch.object(torch, "bfloat16", torch.float64):  # or Muon would round its iterations
            for each in all_optimizers:
                each.step()
        average.update_parameters(model)
        if schedule:
            schedule.step(*([2 + math.sin(step)] if name == "Plateau" else []))
    result = average.module if name == "MovingAverage" else model
    return {"matrix": result["matrix"], "vector": result["vector"]}


def optimizers(programs: Path) -> Iterator[Result]:
    for name, ours in written(programs, "optimizers").items():
        yield compare(f"optim {name}", ours, descend(name), 1e-9, 0)
