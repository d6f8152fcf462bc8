"""Makes the tensors of the recorded trials. Both PyTorch and tenspect evaluate this file."""

import numpy as np
import torch


def reach(shape, strides):
    return 1 + sum((extent - 1) * abs(stride) for extent, stride in zip(shape, strides))


def T(shape, strides, dtype="float32", known=False):
    """A tensor. Its values are 0, 1 and 2 if `known`, and else random: all 0 for an integer."""
    count = reach(shape, strides)
    stored = torch.arange(count) * 5 % 7 % 3 if known else torch.rand(count)
    return stored.to(getattr(torch, dtype)).as_strided(shape, strides)


def A(shape, strides, dtype="float32", known=False):
    """The same in NumPy, where a stride may be negative."""
    count = reach(shape, strides)
    stored = (np.arange(count) * 5 % 7 % 3 if known else np.random.rand(count)).astype(dtype)
    steps = [abs(stride) * stored.itemsize for stride in strides]
    array = np.lib.stride_tricks.as_strided(stored, shape, steps)
    return array[(..., *[slice(None, None, -1 if stride < 0 else 1) for stride in strides])]
