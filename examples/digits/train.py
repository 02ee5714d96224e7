#!/usr/bin/env python3
"""Train the demo's digit classifier; write model.onnx, images.npy and labels.txt beside this file.

Needs torch, onnx and scikit-learn.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
HELD_OUT_IMAGES = 360
EPOCHS = 20
BATCH_SIZE = 64
BRIGHTEST_PIXEL = 16


class Classifier(nn.Module):
    """Three convolutions and two dense layers: enough to give each of three IPUs real work."""

    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(16, 48, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(48 * 2 * 2, 64),
            nn.ReLU(),
            nn.Linear(64, 10),
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return torch.argmax(self.scores(image), dim=1)


def train(model: Classifier, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH_SIZE):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model.scores(images[batch]), labels[batch])
            torch.autograd.backward(loss)
            optimiser.step()
        schedule.step()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The order of sums, and so the weights, depend on the thread count.
    digits = load_digits()
    images = torch.tensor(digits.images / BRIGHTEST_PIXEL, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target)
    order = torch.randperm(len(images))
    held_out, seen = order[:HELD_OUT_IMAGES], order[HELD_OUT_IMAGES:]

    model = Classifier()
    train(model, images[seen], labels[seen])
    correct = int((model(images[held_out]) == labels[held_out]).sum())
    print(f"{correct} of {HELD_OUT_IMAGES} held-out digits are right")

    torch.onnx.export(
        model,
        (images[:1],),
        FOLDER / "model.onnx",
        input_names=["image"],
        output_names=["digit"],
        dynamic_axes={"image": {0: "batch"}, "digit": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.save(FOLDER / "images.npy", images[held_out].numpy())
    np.savetxt(FOLDER / "labels.txt", labels[held_out].numpy(), fmt="%d")


if __name__ == "__main__":
    main()
