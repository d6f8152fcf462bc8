"""Records what ml_dtypes and PyTorch answer. Needs numpy, ml_dtypes and torch."""

from pathlib import Path

import ml_dtypes
import numpy as np
import torch

here = Path(__file__).parent
random = np.random.default_rng(0)

BYTE_FLOATS = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float8_e4m3",
    "float8_e3m4",
    "float8_e4m3b11fnuz",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float4_e2m1fn",
]
TORCH_FLOATS = ["float16", "bfloat16", *BYTE_FLOATS[:5]]


def every_value(name):
    """The float32 value of each bit pattern, in the order of the patterns."""
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}")
    return codes.view(dtype).astype(np.float32)


def hard_sources(name):
    """In-range float32 values: exact ones, ties between neighbours, and values next to ties."""
    values = every_value(name)
    grid = np.unique(np.abs(values[np.isfinite(values)])).astype(np.float64)
    lower = np.arange(len(grid) - 1)
    if len(lower) > 128:
        lower = np.concatenate([lower[:16], random.choice(lower, 96), lower[-16:]])
    ties = ((grid[lower] + grid[lower + 1]) / 2).astype(np.float32)
    near = [np.nextafter(ties, np.float32(side)) for side in (0, np.inf)]
    magnitudes = np.concatenate([grid[lower + 1].astype(np.float32), ties, *near])
    return np.concatenate([magnitudes, -magnitudes[::3], np.float32([0.0, -0.0])])


def code_steps(values):
    """Differences between successive bit patterns, which compress far better than they do."""
    return np.diff(values.view(np.uint32), prepend=np.uint32(0))


np.savez_compressed(
    here / "decoded.npz",
    **{name: code_steps(every_value(name)) for name in ["float16", "bfloat16", *BYTE_FLOATS]},
)

casts = {}
for name in ["float16", "bfloat16", *BYTE_FLOATS]:
    source = hard_sources(name)
    if name == "float8_e8m0fnu":
        source = source[source > 0]  # It has no sign and no zero.
    if name in TORCH_FLOATS:
        result = torch.from_numpy(source).to(getattr(torch, name)).float().numpy()
    else:
        result = source.astype(getattr(ml_dtypes, name)).astype(np.float32)
    casts[name] = np.stack([source, result])
np.savez_compressed(here / "casts.npz", **casts)
