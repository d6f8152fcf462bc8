"""Writes the samples for inspect's tests and manual. Needs numpy, safetensors and torch."""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

here = Path(__file__).parent
random = np.random.default_rng(7)


def normal(*shape, scale=0.25):
    return random.normal(0, scale, shape).round(3).astype(np.float32)


# Six like layers, with one of each fault that --stats flags.
layers = {"embed.weight": normal(16, 8).astype(np.float16), "step": np.array(1200)}
for layer in range(6):
    layers[f"h.{layer}.fc.weight"] = normal(8, 8)
    layers[f"h.{layer}.fc.bias"] = normal(8)
layers["h.1.fc.bias"][:] = 0
layers["h.2.fc.bias"][:] = 1
layers["h.3.fc.weight"][2, 5] = layers["h.3.fc.weight"][6, 0] = np.nan
layers["h.3.fc.weight"][4, 4] = -np.inf
layers["h.5.fc.weight"][0, 1] = 70000
save_file(layers, here / "faults.safetensors", metadata={"format": "pt"})

# Tied weights, a slice that drags its parent along, channels-last, and optimizer state.
embed = torch.from_numpy(normal(16, 8))
conv = torch.from_numpy(normal(4, 3, 2, 2)).contiguous(memory_format=torch.channels_last)
moments = [{"exp_avg": p * 0.1, "exp_avg_sq": p * p} for p in (embed, conv.contiguous())]
torch.save(
    {
        "epoch": 3,
        "model": {"embed": embed, "head": embed, "conv": conv, "pos": torch.arange(256.0)[:4]},
        "optimizer": {"state": dict(enumerate(moments))},
    },
    here / "training.pt",
)

rows, columns = np.mgrid[:8, :16]
wave = (np.sin(columns / 2.5) * np.cos(rows / 3)).round(2).astype(np.float32)
wave[5, 11] = np.nan
np.save(here / "wave.npy", wave)

# Hidden states with a loud channel, a lone spike, and two channels that died.
hidden = normal(2, 6, 32, scale=1)
hidden[..., 7] *= 20
hidden[1, 4, 25] = -90
hidden[..., 12:14] = 0
np.save(here / "hidden.npy", hidden.astype(np.float16))
