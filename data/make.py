"""Writes the samples that the README uses. Needs numpy and safetensors."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

here = Path(__file__).parent
random = np.random.default_rng(0)


def weights(*shape):
    return random.normal(0, 0.02, shape).astype(np.float32)


np.save(here / "matrix.npy", np.arange(6, dtype=np.float32).reshape(2, 3))

model = {"wte.weight": weights(64, 16), "ln_f.weight": 1 + weights(16)}
for layer in range(4):
    model[f"h.{layer}.attn.weight"] = weights(16, 48)
    model[f"h.{layer}.attn.bias"] = weights(48)
    model[f"h.{layer}.mlp.weight"] = weights(16, 32).astype(np.float16)
save_file(model, here / "model.safetensors", metadata={"format": "pt"})
