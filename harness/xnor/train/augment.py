"""Random pose and light for a batch of training images."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_ROTATION = math.radians(12)
_SHEAR = 0.12
_LOG_ZOOM = 0.15
_LOG_ASPECT = 0.08
_SHIFT = 0.16  # of half the image's side


def augment(images: Tensor) -> Tensor:
    """N x 3 x H x W in 0 to 1, in and out. Draws from torch's global generator."""
    return _relight(_soften(reposed(images, random_poses(images)))).clamp_(0, 1)


def _within(limit: float, images: Tensor, *shape: int) -> Tensor:
    return torch.empty(len(images), *shape, device=images.device).uniform_(-limit, limit)


def random_poses(images: Tensor) -> Tensor:
    """A 2 x 3 matrix for each."""
    angle, shear = _within(_ROTATION, images), _within(_SHEAR, images)
    zoom, aspect = _within(_LOG_ZOOM, images), _within(_LOG_ASPECT, images)
    across, down = (zoom + aspect).exp(), (zoom - aspect).exp()
    rows = (
        (across * angle.cos(), shear - across * angle.sin(), _within(_SHIFT, images)),
        (down * angle.sin(), down * angle.cos(), _within(_SHIFT, images)),
    )
    return torch.stack([torch.stack(row, 1) for row in rows], 1)


def reposed(images: Tensor, poses: Tensor) -> Tensor:
    grid = functional.affine_grid(poses, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _soften(images: Tensor) -> Tensor:
    """Blur or sharpen: resampling alone would leave every training image softer than a test one."""
    blurred = functional.avg_pool2d(functional.pad(images, [1] * 4, mode="replicate"), 3, stride=1)
    return torch.lerp(images, blurred, _within(0.9, images, 1, 1, 1))


def _relight(images: Tensor) -> Tensor:
    grey = images.mean(1, keepdim=True)
    images = grey + (images - grey) * _within(0.4, images, 1, 1, 1).exp()
    mean = images.mean((1, 2, 3), keepdim=True)
    images = mean + (images - mean) * _within(0.35, images, 1, 1, 1).exp()
    return images * _within(0.06, images, 3, 1, 1).exp() + _within(0.12, images, 1, 1, 1)
