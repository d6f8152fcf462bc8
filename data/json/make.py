"""Writes the JSON samples: python make.py

Needs numpy, torch and polygraphy. The Rust and server dialects have no Python writer, so they
follow their formats' descriptions.
"""

import gzip
import json
import os

import numpy as np
import torch
from polygraphy.comparator import IterationResult, RunResults
from polygraphy.json import save_json

os.chdir(os.path.dirname(os.path.abspath(__file__)))

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
IDS = np.array([7, -8], np.int64)


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def encoded(value, **options):
    return json.dumps(value, **options).encode()


def tensor_data(array, dtype):
    return {"bytes": list(array.tobytes()), "shape": array.shape, "dtype": dtype}


def burn_record(version, weight):
    metadata = {
        "float": "f32",
        "int": "i32",
        "version": version,
        "format": "burn_core::record::file::PrettyJsonFileRecorder",
        "settings": "FullPrecisionSettings",
    }
    item = {"linear": {"weight": {"id": "a1", "param": weight}, "bias": None}, "activation": None}
    return {"metadata": metadata, "item": item}


write(
    "named.json",
    encoded(
        {
            "title": "a small model",
            "encoder": {
                "weight": [[0.5, float("nan")], [-1e-7, float("inf")]],
                "mask": [True, False],
            },
            "view": {"shape": [3, 2], "strides": [1, 3], "data": [1, 2, 3, 4, 5, 6]},
            "cache": {"shape": [8, 128], "dtype": "bf16", "location": "device"},
            "phase": {"dtype": "complex64", "data": [[1, 0], [0, -1]]},
            "seed": 2**64 - 1,
        }
    )
    + b"\n",
)

write(
    "items.jsonl",
    b"".join(
        encoded(item) + b"\n"
        for item in [
            {"text": "one two", "ids": [5, 9], "score": 0.25},
            {"text": "three", "ids": [4], "score": None},
        ]
    ),
)

write(
    "kserve.json",
    encoded(
        {
            "id": "42",
            "inputs": [
                {
                    "name": "pixels",
                    "shape": [2, 3],
                    "datatype": "FP32",
                    "data": WEIGHT.ravel().tolist(),
                },
                {"name": "prompt", "shape": [1], "datatype": "BYTES", "data": ["hello"]},
            ],
            "outputs": [{"name": "scores"}],
        }
    ),
)

write(
    "triton_binary.json",
    encoded(
        {
            "model_name": "m",
            "outputs": [
                {
                    "name": name,
                    "shape": array.shape,
                    "datatype": datatype,
                    "parameters": {"binary_data_size": array.nbytes},
                }
                for name, datatype, array in [("scores", "FP32", WEIGHT), ("ids", "INT64", IDS)]
            ],
        }
    )
    + WEIGHT.tobytes()
    + IDS.tobytes(),
)

write("ndarray.json", encoded({"v": 1, "dim": [2, 3], "data": WEIGHT.ravel().tolist()}))

record = encoded(burn_record("0.17.0", tensor_data(WEIGHT, "F32")))
write("burn.json", record)
write("burn.json.gz", gzip.compress(record, mtime=0))
write(
    "burn_v0_13.json",
    encoded(burn_record("0.13.2", {"value": WEIGHT.ravel().tolist(), "shape": [2, 3]})),
)

results = RunResults()
outputs = {"scores": WEIGHT, "ids": torch.from_numpy(IDS)}
results.append(("onnxrt", [IterationResult(outputs, runtime=0.5, runner_name="onnxrt")]))
results.save("polygraphy_outputs.json")
save_json([{"x": WEIGHT}, {"x": np.asfortranarray(WEIGHT + 1)}], "polygraphy_inputs.json")
