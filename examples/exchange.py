"""PyTorch's side of exchange.cpp:  python exchange.py build/bin/exchange"""

import subprocess
import sys
import tempfile

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(1, 8, 5, stride=2)
        self.norm = nn.BatchNorm1d(8)
        self.gru = nn.GRU(8, 16, batch_first=True)
        self.out = nn.Linear(16, 3)

    def forward(self, signals: Tensor) -> Tensor:
        return self.out(self.gru(self.norm(self.conv(signals)).relu().transpose(1, 2))[1][0])


def main(program: str) -> None:
    torch.manual_seed(0)
    classes = torch.randint(3, (256,))  # three pitches, in noise
    signals = torch.sin(0.3 * (1 + classes.view(-1, 1, 1)) * torch.arange(32)) + torch.randn(256, 1, 32)
    model = Classifier()
    adam = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(20):
        adam.zero_grad()
        nn.functional.cross_entropy(model(signals), classes).backward()
        adam.step()
    model.eval()

    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        save_file({"signals": signals, "classes": classes}, f"{folder}/data.safetensors")
        save_file(model.state_dict(), f"{folder}/pytorch.safetensors")
        subprocess.run([program, folder], check=True)
        in_reel, before = load_file(f"{folder}/logits.safetensors"), model(signals)
        model.load_state_dict(load_file(f"{folder}/reel.safetensors"))
        after = model(signals)

    torch.testing.assert_close(in_reel, {"before": before, "after": after})
    losses = [nn.functional.cross_entropy(logits, classes) for logits in (before, after)]
    print(f"both get the same logits; the loss is {losses[0]:.3f} with PyTorch's weights, {losses[1]:.3f} with Reel's")


if __name__ == "__main__":
    main(sys.argv[1])
