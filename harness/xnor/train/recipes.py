"""What an epoch shows the network, and how its mistakes are counted: our way, and the paper's."""

import math
from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from harness.xnor.train.augment import augment, random_poses, reposed

BATCH = 128
_LABEL_SMOOTHING = 0.05


class Lessons(Protocol):
    steps: int
    """In an epoch."""

    def epoch(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of images in 0 to 1, with their labels."""

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor: ...


def unit_range(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2) / 255


class OurLessons:
    """Classes are drawn equally often, and each image gets a new pose and light each time."""

    def __init__(self, pixels: Tensor, labels: Tensor) -> None:
        self._pixels, self._labels = pixels, labels
        self.steps = math.ceil(len(labels) / BATCH)

    def epoch(self) -> Iterator[tuple[Tensor, Tensor]]:
        balance = 1 / self._labels.bincount()[self._labels].double()
        for batch in torch.multinomial(balance, self.steps * BATCH, replacement=True).split(BATCH):
            yield augment(unit_range(self._pixels[batch])), self._labels[batch]

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(scores, labels, label_smoothing=_LABEL_SMOOTHING)


class PapersLessons:
    """One fixed set: each class, filled up with rotated, moved, sheared and scaled copies."""

    def __init__(self, pixels: Tensor, labels: Tensor, per_class: int) -> None:
        self._pixels, self._labels = pixels, labels
        classes = [(labels == label).nonzero().flatten() for label in labels.unique()]
        rounds = [math.ceil(per_class / len(own)) for own in classes]
        copies = torch.cat(
            [own.repeat(n)[len(own) : per_class] for own, n in zip(classes, rounds, strict=True)]
        )
        self._sources = torch.cat([*classes, copies])
        unchanged = torch.eye(2, 3, device=labels.device).expand(len(labels), 2, 3)
        self._poses = torch.cat([unchanged, random_poses(copies)])
        self.steps = math.ceil(len(self._sources) / BATCH)

    def epoch(self) -> Iterator[tuple[Tensor, Tensor]]:
        order = torch.randperm(len(self._sources), device=self._sources.device)
        for batch in order.tensor_split(self.steps):  # of even sizes, for batch norm's sake
            sources = self._sources[batch]
            yield (
                reposed(unit_range(self._pixels[sources]), self._poses[batch]),
                self._labels[sources],
            )

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        """The square hinge loss."""
        targets = 2 * functional.one_hot(labels, scores.shape[1]) - 1
        return (1 - targets * scores).clamp(min=0).square().mean()
