"""examples/cnn.cpp in PyTorch:  python cnn.py [EPOCHS [IMAGES [f32|bf16 [contiguous|channels_last]]]]"""

import gzip
import sys
import time
from pathlib import Path

import torch
from torch import Tensor, nn

FOLDER = Path("/usr/share/datasets/fashion-mnist")


def read_bytes(name: str, header: int) -> Tensor:
    return torch.frombuffer(bytearray(gzip.decompress((FOLDER / name).read_bytes())[header:]), dtype=torch.uint8)


def read_pictures(prefix: str) -> tuple[Tensor, Tensor]:
    images = read_bytes(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
    return (images.float() - 73) / 90, read_bytes(f"{prefix}-labels-idx1-ubyte.gz", 8).long()


def make_network() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 10)),
    )


def main(epochs: str = "5", count: str = "60000", precision: str = "f32", layout: str = "contiguous") -> None:
    torch.manual_seed(1)
    (images, labels), (test_images, test_labels) = read_pictures("train"), read_pictures("t10k")
    network = make_network()
    if layout == "channels_last":
        network = network.to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, int(epochs) * -(-int(count) // 64))
    start = time.perf_counter()
    for _ in range(int(epochs)):
        for rows in torch.randperm(int(count)).split(64):
            adam.zero_grad()
            with torch.autocast("cpu", enabled=precision == "bf16"):
                loss = nn.functional.cross_entropy(network(images[rows]), labels[rows])
            loss.backward()
            adam.step()
            schedule.step()
    rate = int(epochs) * int(count) / (time.perf_counter() - start)
    network.eval()
    with torch.no_grad():
        guesses = torch.cat([network(batch).argmax(-1) for batch in test_images.split(64)])
    print(f"{rate:.0f} images/s, test accuracy {100 * (guesses == test_labels).double().mean():.2f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
