"""Writes the Burn samples: python make.py

Burn has no Python library, so this follows the formats as its source describes them, and encodes
them with the msgpack and cbor2 packages.
"""

import gzip
import os
import struct

import cbor2
import msgpack
import numpy as np

os.chdir(os.path.dirname(os.path.abspath(__file__)))

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
BIAS = np.array([1.5, -2], np.float16)
MASK = np.array([1, 0, 1], np.uint32)
RECORDER = "burn_core::record::file::NamedMpkFileRecorder"


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def burnpack(alignment):
    entries, data = {}, b""
    for name, dtype, array in [
        ("linear.weight", "F32", WEIGHT),
        ("linear.bias", "F16", BIAS),
        ("mask", {"Bool": "U32"}, MASK),
    ]:
        data += bytes(-len(data) % alignment)
        entries[name] = {
            "dtype": dtype,
            "shape": array.shape,
            "param_id": 2**64 - 1,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    header = cbor2.dumps(
        {
            "tensors": dict(sorted(entries.items())),
            "metadata": {"producer": "burn"},
            "scalars": {"epoch": {"Int": -3}, "rate": {"Float": 0.5}},
        }
    )
    head = b"NRUB" + struct.pack("<HI", 1, len(header)) + header
    return head + bytes(-len(head) % alignment) + data


def record(item, version, float_type="f32"):
    metadata = {
        "float": float_type,
        "int": "i32",
        "format": RECORDER,
        "version": version,
        "settings": "Settings",
    }
    return msgpack.packb({"metadata": metadata, "item": item, "_b": []}, use_single_float=True)


def tensor_data(array, dtype):
    return {"bytes": array.tobytes(), "shape": array.shape, "dtype": dtype}


def listed(array):
    return {"value": array.ravel().tolist(), "shape": array.shape}


def parameter(tensor):
    return {"id": "6knh1tnei13b6", "param": tensor}


write("model.bpk", burnpack(256))
write("unaligned.bpk", burnpack(1))

model = record(
    {
        "layers": [
            {"weight": parameter(tensor_data(WEIGHT, "F32")), "bias": None},
            {"Norm": {"gamma": parameter(tensor_data(BIAS, "F16")), "epsilon": None}},
        ],
        "mask": tensor_data(MASK, {"Bool": "U32"}),
        "packed": tensor_data(np.zeros(4, np.int8), {"QFloat": {"level": "Tensor"}}),
        "steps": 300,
    },
    "0.21.0",
)
write("model.mpk", model)
write("model.mpk.gz", gzip.compress(model, mtime=0))

write(
    "v0_13.mpk",
    record(
        {
            "weight": parameter(listed(WEIGHT)),
            "counts": listed(np.array([-200, 70000])),
            "mask": listed(MASK.astype(bool)),
        },
        "0.13.2",
    ),
)
write(
    "v0_13_half.mpk",
    record({"bias": parameter(listed(BIAS.view(np.uint16)))}, "0.13.2", "half::binary16::f16"),
)

# Bincode: strings with their lengths, and then values with no names at all.
strings = ["f32", "i32", "burn_core::record::file::BinFileRecorder", "0.17.0", "Settings"]
write("model.bin", b"".join(bytes([len(s)]) + s.encode() for s in strings) + WEIGHT.tobytes())
