"""Writes the samples of this folder, and records what NumPy and PyTorch answer in recorded.jsonl.

Needs numpy, torch and safetensors.
"""

import json
import pathlib

import numpy as np
import torch
from safetensors.numpy import save_file
from torch.nn.utils.rnn import pad_sequence

HERE = pathlib.Path(__file__).parent
RANDOM = np.random.default_rng(4)
DTYPES = ["int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def write_samples():
    for folder in ["frames", "clips"]:
        (HERE / folder).mkdir(exist_ok=True)
    frames = np.arange(18, dtype="<f4").reshape(3, 2, 3)
    np.save(HERE / "frames/1.npy", frames[0])
    np.save(HERE / "frames/2.npy", np.asfortranarray(frames[1]))
    np.save(HERE / "frames/10.npy", frames[2].astype(">f4"))

    for number, length in enumerate([8, 8, 7, 8, 8, 5, 7, 8]):
        clip = np.full((2, length), number, "float64" if number == 4 else "float32")
        np.save(HERE / f"clips/{number}.npy", clip)

    experts = {
        f"experts.{number}.{name}": np.full((2, 2), sign * number, "float16")
        for number in [0, 1, 2, 10]
        for name, sign in [("w1", 1), ("w2", -1)]
    }
    save_file(experts, HERE / "experts.safetensors")

    (HERE / "samples").mkdir(exist_ok=True)
    for number, (label, weight, ids) in enumerate([(3, 1, [4, 5]), (7, 0.5, [6])]):
        sample = {
            "image": torch.full((2,), number),
            "label": label,
            "weight": weight,
            "ids": ids,
            "path": f"{number}.png",
        }
        torch.save(sample, HERE / f"samples/{number}.pt")

    tokens = [
        {"text": "a cat sat", "input": [5, 8, 2], "target": [8, 2, 1]},
        {"text": "hello", "input": [7], "target": [1]},
        {"text": "good day", "input": [4, 9], "target": [9, 1]},
    ]
    (HERE / "tokens.jsonl").write_text("".join(json.dumps(item) + "\n" for item in tokens))


def random_array(shape, dtype):
    return RANDOM.integers(-99, 100, shape).astype(dtype)


def random_shape(rank):
    return RANDOM.integers(1, 4, rank).tolist()


def case(oracle, flags, items, result):
    def tensor(array):
        return {"dtype": array.dtype.name, "shape": array.shape, "data": array.tolist()}

    return {
        "oracle": oracle,
        "flags": flags,
        "items": [tensor(item) for item in items],
        "result": tensor(result),
    }


def stack_cases():
    for rank in range(4):
        for axis in range(-rank - 1, rank + 1):
            shape, dtype = random_shape(rank), RANDOM.choice(DTYPES)
            items = [random_array(shape, dtype) for _ in range(3)]
            yield case("np.stack", f"--axis {axis}", items, np.stack(items, axis))


def concatenate_cases():
    for rank in range(1, 4):
        for axis in range(-rank, rank):
            shape, dtype, items = random_shape(rank), RANDOM.choice(DTYPES), []
            for extent in RANDOM.permutation(3):
                shape[axis] = extent
                items.append(random_array(shape, dtype))
            result = np.concatenate(items, axis)
            yield case("np.concatenate", f"--concat --axis {axis}", items, result)


def pad_sequence_cases():
    for rank in range(1, 4):
        for side in ["right", "left"]:
            for axis in [0, 1]:
                rest, dtype = random_shape(rank - 1), RANDOM.choice(DTYPES)
                items = [random_array([length, *rest], dtype) for length in RANDOM.permutation(4)]
                result = pad_sequence(
                    [torch.from_numpy(item) for item in items], axis == 0, -100, side
                )
                flags = f"--pad -100 --pad-side {side} --axis {axis}"
                yield case("pad_sequence", flags, items, result.numpy())


def pad_cases():
    for flags, cut, length in [
        ("", 5, 5),
        ("--pad-multiple 4", 5, 8),
        ("--pad-to 6", 5, 6),
        ("--pad-to 3 --truncate", 3, 3),
    ]:
        for side in ["right", "left"]:
            items = [random_array(shape, "int32") for shape in [(5, 1), (2, 3), (4, 2)]]
            padded = []
            for item in items:
                gaps = [length - len(item[:cut]), 3 - item.shape[1]]
                widths = [(gap, 0) if side == "left" else (0, gap) for gap in gaps]
                padded.append(np.pad(item[:cut], widths, constant_values=7))
            yield case("np.pad", f"--pad 7 --pad-side {side} {flags}", items, np.stack(padded))


write_samples()
cases = [*stack_cases(), *concatenate_cases(), *pad_sequence_cases(), *pad_cases()]
lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in cases]
(HERE / "recorded.jsonl").write_text("".join(lines))
