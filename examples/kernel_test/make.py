"""Writes reference.npz: the inputs of a linear layer, and what NumPy makes of them."""

from pathlib import Path

import numpy as np

random = np.random.default_rng(0)
x = random.standard_normal((4, 16), np.float32)
weight = random.standard_normal((8, 16), np.float32)
np.savez(Path(__file__).with_name("reference.npz"), x=x, weight=weight, y=x @ weight.T)
