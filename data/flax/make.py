"""Writes the Flax sample with flax and ml_dtypes: python make.py"""

from pathlib import Path

import ml_dtypes
import numpy as np
from flax import serialization

# Flax cuts an array into chunks above this size, which is 1 GiB as it is shipped.
serialization.MAX_CHUNK_SIZE = 16

state = {
    "params": {
        "kernel": np.arange(6, dtype="f4").reshape(2, 3),
        "bias": np.array([1.5, -2], ml_dtypes.bfloat16),
    },
    "count": np.int32(7),
    "losses": [0.5, 1],
    "layers": [{"on": np.array([True])}, None],
    "phase": 1j,
    "name": "run",
    "step": 3,
}
(Path(__file__).parent / "state.msgpack").write_bytes(serialization.msgpack_serialize(state))
