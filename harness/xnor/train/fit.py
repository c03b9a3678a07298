"""The training loop."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from harness.data.dataset import Dataset
from harness.data.preprocess import BuiltIn
from harness.errors import UsageError
from harness.xnor.train.model import CLASSES, IMAGE_SIDE, NetworkName, XnorNet
from harness.xnor.train.recipes import BATCH, Lessons, OurLessons, PapersLessons, unit_range
from harness.xnor.train.tracks import held_out_for_validation

_PEAK_LEARNING_RATE = 5e-3


@dataclass(frozen=True)
class Recipe:
    network: NetworkName
    epochs: int
    seed: int
    all_tracks: bool = False
    images_per_class: int | None = None
    """Only the paper's recipe has it."""


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    validation_accuracy: float | None
    """None where no track is held out."""
    seconds: float


@dataclass(frozen=True)
class Trained:
    model: XnorNet
    epochs: list[Epoch]
    training_images: int
    validation_images: int


def fit(
    recipe: Recipe,
    dataset: Dataset,
    checkpoint: Path,
    device: torch.device,
    on_step: Callable[[int, int], None],
    on_epoch: Callable[[Epoch], None],
) -> Trained:
    """Train to the last epoch, going on from `checkpoint` if an earlier start left one."""
    if not 0 <= dataset.labels.min() <= dataset.labels.max() < CLASSES:
        raise UsageError(f"{dataset.name} does not have GTSRB's classes.", "Name its training set.")
    pixels = torch.from_numpy(dataset.pixels(BuiltIn((IMAGE_SIDE, IMAGE_SIDE), clahe=True))).to(
        device
    )
    labels = torch.from_numpy(dataset.labels).to(device)
    held_out = torch.zeros_like(labels, dtype=torch.bool)
    if not recipe.all_tracks:
        held_out = torch.from_numpy(held_out_for_validation(dataset)).to(device)

    torch.manual_seed(recipe.seed)
    model = XnorNet(recipe.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    training = pixels[~held_out], labels[~held_out]
    lessons: Lessons = (
        PapersLessons(*training, recipe.images_per_class)
        if recipe.images_per_class
        else OurLessons(*training)
    )
    steps = recipe.epochs * lessons.steps
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _PEAK_LEARNING_RATE, steps, pct_start=0.15
    )
    parts = {
        "model": model,
        "optimiser": optimiser,
        "schedule": schedule,
        "random": _Random(device),
    }
    identity = {**asdict(recipe), "dataset": dataset.sha256, "device": device.type}
    epochs = _resume(checkpoint, identity, parts)

    for number in range(len(epochs) + 1, recipe.epochs + 1):
        started, total_loss = time.monotonic(), 0.0
        model.train()
        for step, (images, wanted) in enumerate(lessons.epoch(), 1):
            with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
                scores = model(_centred(images)).float()
            loss = lessons.loss(scores, wanted)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            model.constrain()
            total_loss += loss.item()
            on_step((number - 1) * lessons.steps + step, steps)
        accuracy = _accuracy(model, pixels[held_out], labels[held_out])
        epochs.append(
            Epoch(number, total_loss / lessons.steps, accuracy, time.monotonic() - started)
        )
        _save(checkpoint, identity, parts, epochs)
        on_epoch(epochs[-1])
    return Trained(model.cpu().eval(), epochs, len(training[1]), int(held_out.sum()))


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UsageError(
            "PyTorch finds no CUDA device.", "Install its CUDA build, or use --device cpu."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _has_bfloat16(device: torch.device) -> bool:
    """Nearly twice as fast where the hardware has it, and many times slower where it has not."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class _Random:
    """The generator that an epoch draws from, as a part of the checkpoint."""

    def __init__(self, device: torch.device) -> None:
        self._owner = torch.cuda if device.type == "cuda" else torch.random

    def state_dict(self) -> Tensor:
        state: Tensor = self._owner.get_rng_state()
        return state

    def load_state_dict(self, state: Tensor) -> None:
        self._owner.set_rng_state(state)


def _centred(images: Tensor) -> Tensor:
    return (images * 2 - 1).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def _accuracy(model: XnorNet, pixels: Tensor, labels: Tensor) -> float | None:
    if not len(labels):
        return None
    model.eval()
    scores = torch.cat([model(_centred(unit_range(batch))) for batch in pixels.split(BATCH)])
    return float((scores.argmax(1) == labels).double().mean())


def _save(path: Path, identity: dict[str, Any], parts: dict[str, Any], epochs: list[Epoch]) -> None:
    state = {name: part.state_dict() for name, part in parts.items()}
    draft = path.with_name(f"draft-{path.name}")
    torch.save(
        {**state, "identity": identity, "epochs": [asdict(epoch) for epoch in epochs]}, draft
    )
    draft.replace(path)


def _resume(path: Path, identity: dict[str, Any], parts: dict[str, Any]) -> list[Epoch]:
    if not path.exists():
        return []
    state = torch.load(path, "cpu", weights_only=True)
    if differing := [key for key in identity if state["identity"][key] != identity[key]]:
        raise UsageError(
            f"{path} was left by a training with another {' and '.join(differing)}.",
            "Repeat that command to finish it, or delete the checkpoint to start afresh.",
        )
    for name, part in parts.items():
        part.load_state_dict(state[name])
    return [Epoch(**epoch) for epoch in state["epochs"]]
