"""The paper's networks as a PyTorch module.

Tables 1 and 2 describe the same arithmetic: F's Conv-3 covers its whole 5 x 5 input, as C's FC-1
does. They differ in the input range, the order of pooling and sign, and the last layer's scale.
The first two fall away on export (see `export.py`), so one module trains both.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

NetworkName = Literal["c", "f"]

IMAGE_SIDE = 32
CLASSES = 43
_KERNEL = 5
_LEAST_GAIN = 0.05


class _Sign(torch.autograd.Function):
    """Sign, with zero positive as in QONNX, and a gradient that passes straight through."""

    @staticmethod
    def forward(_context: Any, values: Tensor) -> Tensor:
        return torch.ones_like(values).copysign_(values)

    @staticmethod
    def backward(_context: Any, gradient: Tensor) -> Tensor:
        return gradient


def _sign(values: Tensor) -> Tensor:
    signs: Tensor = _Sign.apply(values)
    return signs


def _latent_weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-0.1, 0.1))


class Block(nn.Module):
    """Binary convolution, optional 2 x 2 max pooling, batch norm and sign."""

    def __init__(self, inputs: int, outputs: int, *, pooled: bool) -> None:
        super().__init__()
        self.weight = _latent_weights(outputs, inputs, _KERNEL, _KERNEL)
        self.norm = nn.BatchNorm2d(outputs)
        self.pooled = pooled

    def forward(self, features: Tensor) -> Tensor:
        weights = _sign(self.weight)
        if self.pooled:
            sums = functional.max_pool2d(functional.conv2d(features, weights), 2)
        else:  # the kernel covers the input, and a matrix product does that much faster
            rows, columns = (t.permute(0, 2, 3, 1).flatten(1) for t in (features, weights))
            sums = functional.linear(rows, columns)[..., None, None]
        return _sign(functional.hardtanh(self.norm(sums)))


class XnorNet(nn.Module):
    """From N x 3 x 32 x 32 images in -1 to 1 to class scores."""

    def __init__(self, name: NetworkName) -> None:
        super().__init__()
        self.name = name
        self.blocks = (
            Block(3, 64, pooled=True),
            Block(64, 128, pooled=True),
            Block(128, 512, pooled=False),
        )
        self.features = nn.Sequential(*self.blocks)
        self.weight = _latent_weights(CLASSES, 512)
        # C ends in batch norm, as in the paper. FINN can only drop a scale that all scores share.
        self.norm = nn.BatchNorm1d(CLASSES) if name == "c" else None
        self.log_scale = nn.Parameter(torch.tensor(0.0 if name == "c" else -3.5))

    def forward(self, images: Tensor) -> Tensor:
        sums = functional.linear(self.features(images).flatten(1), _sign(self.weight))
        scores: Tensor = sums if self.norm is None else self.norm(sums)
        return scores * self.log_scale.exp()

    @torch.no_grad()
    def constrain(self) -> None:
        """Call after each step of the optimiser."""
        self.weight.clamp_(-1, 1)
        for block in self.blocks:
            block.weight.clamp_(-1, 1)
            # With a positive gain, pooling commutes with batch norm and sign, as F's export needs.
            block.norm.weight.clamp_(min=_LEAST_GAIN)
