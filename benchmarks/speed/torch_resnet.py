"""Table 4's ResNet-50 in PyTorch, plain or by the method of the WorldFeatures appendix.

By that method, each layer that spans time warps a copy of its input for every tap, adds the
missing-data channel, and runs the ordinary 3D layer on the copies. Here the middle tap is not
warped, and a layer of one frame is left alone.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

Pair = tuple[torch.Tensor, torch.Tensor]
Sizes = tuple[int, int, int]

_MEAN, _DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class ResNet(torch.nn.Module):
    """Maps `(batch, time, height, width, 3)` frames and their transforms to logits.

    Args:
        weights: Those of a `zoo.WorldResNet50` by their paths, so that outputs can be compared.
        aligned: Whether to use the paper's method. If not, the transforms are ignored.
        layout: The memory format of kernels and features.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], aligned: bool, layout: Any) -> None:
        super().__init__()
        self.aligned, self.layout = aligned, layout
        self.kernels = torch.nn.ParameterDict()
        self.norms = torch.nn.ModuleDict()
        for name in (path.removesuffix("_norm/gamma") for path in weights if "/gamma" in path):
            parts = [f"{name}/kernel", *[f"{name}/missing_kernel"] * aligned]
            kernel = np.concatenate([weights[part] for part in parts if part in weights], axis=3)
            kernel = torch.from_numpy(kernel).permute(4, 3, 0, 1, 2)
            self.kernels[name] = torch.nn.Parameter(kernel.contiguous(memory_format=layout))
            norm = self.norms[name] = torch.nn.BatchNorm3d(len(kernel))
            tensors = (norm.weight, norm.bias, norm.running_mean, norm.running_var)
            keys = ("gamma", "beta", "moving_mean", "moving_variance")
            for tensor, key in zip(tensors, keys, strict=True):
                tensor.data = torch.from_numpy(weights[f"{name}_norm/{key}"])
        self.top_kernel = torch.nn.Parameter(torch.from_numpy(weights["predictions/kernel"]))
        self.top_bias = torch.nn.Parameter(torch.from_numpy(weights["predictions/bias"]))

    def forward(self, frames: torch.Tensor, transforms: torch.Tensor) -> torch.Tensor:
        frames = (frames - frames.new_tensor(_MEAN)).div_(frames.new_tensor(_DEVIATION))
        x, m = self._convolve("stem_conv", frames.permute(0, 4, 1, 2, 3), transforms, (2, 2, 2))
        x, m = self._pool(x.relu_(), m, (3, 3, 3), (2, 2, 2))
        for stage, depth in enumerate((3, 4, 6, 3), start=1):
            if stage == 2:
                x, m = self._pool(x, m, (3, 1, 1), (2, 1, 1))
            for block in range(1, depth + 1):
                name = f"stage{stage}_block{block}"
                strides = (1, 2, 2) if block == 1 and stage > 1 else (1, 1, 1)
                y, n = self._convolve(f"{name}_conv1", x, m)
                y, n = self._convolve(f"{name}_conv2", y.relu_(), n, strides)
                y, n = self._convolve(f"{name}_conv3", y.relu_(), n)
                if block == 1:
                    x, _ = self._convolve(f"{name}_shortcut", x, m, strides)
                x, m = y.add_(x).relu_(), n
        return x.mean((2, 3, 4)) @ self.top_kernel + self.top_bias

    def _convolve(
        self, name: str, x: torch.Tensor, m: torch.Tensor, strides: Sizes = (1, 1, 1)
    ) -> Pair:
        kernel = self.kernels[name]
        x, m, strides, padding = self._windows(x, m, kernel.shape[2:], strides, pool=False)
        y = functional.conv3d(x, kernel, None, strides, padding)
        return self.norms[name](y), self._regrid(m, x, y, strides)

    def _pool(self, x: torch.Tensor, m: torch.Tensor, size: Sizes, strides: Sizes) -> Pair:
        x, m, strides, padding = self._windows(x, m, size, strides, pool=True)
        y = functional.max_pool3d(x, size, strides, padding)
        return y, self._regrid(m, x, y, strides)

    def _windows(
        self, x: torch.Tensor, m: torch.Tensor, size: Sizes, strides: Sizes, pool: bool
    ) -> tuple[torch.Tensor, torch.Tensor, Sizes, Sizes]:
        """Returns the ordinary layer's input, transforms, strides and padding."""
        padding = (size[0] // 2, size[1] // 2, size[2] // 2)
        if self.aligned and size[0] > 1:
            x, m = _aligned_copies(x, m, size[0], strides[0], self.layout, pool)
            strides, padding = (size[0], *strides[1:]), (0, *padding[1:])
        return x.contiguous(memory_format=self.layout), m, strides, padding

    def _regrid(
        self, m: torch.Tensor, x: torch.Tensor, y: torch.Tensor, strides: Sizes
    ) -> torch.Tensor:
        """Moves transforms to the output grid, whose cell j is on input cell `stride * j`."""
        if not self.aligned:
            return m
        grid = torch.eye(3)
        for row, axis in ((0, -1), (1, -2)):
            before, after, stride = x.shape[axis], y.shape[axis], strides[axis]
            grid[row, row] = stride * after / before
            grid[row, 2] = (stride * (after - 1) + 1) / before - 1
        with torch.autocast(m.device.type, enabled=False):
            return m @ grid.to(m.device)


def _aligned_copies(
    x: torch.Tensor, m: torch.Tensor, size: int, stride: int, layout: Any, pool: bool
) -> Pair:
    """Returns every window's frames one after another in time, and the windows' transforms."""
    batch, channels, length, height, width = x.shape
    middles = torch.arange(0, length, stride, device=x.device)
    shape = (batch, channels + (not pool), len(middles) * size, height, width)
    copies = torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)
    frames = x.transpose(1, 2)
    for tap in range(size):
        copy = copies[:, :, tap::size].transpose(1, 2)
        if tap == size // 2:
            copy[:, :, :channels], copy[:, :, channels:] = frames[:, ::stride], 0
            continue
        sources = middles + tap - size // 2
        present = sources.clamp(0, length - 1)
        images = frames[:, present].flatten(0, 1)
        with torch.autocast(x.device.type, enabled=False):
            matrices = (torch.linalg.inv(m[:, present]) @ m[:, middles]).flatten(0, 1)
            grid = functional.affine_grid(matrices[:, :2], list(images.shape), align_corners=False)
        warped = functional.grid_sample(images, grid, "nearest", align_corners=False)
        # A pool follows a ReLU, so the zeros of missing samples never win it.
        copy[:, :, :channels] = warped.unflatten(0, (batch, -1))
        if not pool:
            copy[:, :, channels] = (grid.abs() > 1).any(-1).unflatten(0, (batch, -1))
        copy[:, sources != present] = 0
    return copies, m[:, middles]
