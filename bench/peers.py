"""The same jobs in Python: `peers.py FUNCTION ARGUMENT...` prints the answer as JSON.

Each function imports only what it needs, because the whole process is timed.
"""

import json
import os
import sys


def plan():
    import torch

    heads = torch.empty(8, 12, 128, 64, dtype=torch.bfloat16)
    merged = heads.transpose(1, 2).reshape(8, 128, -1)
    action = "UpdateStrides" if merged.data_ptr() == heads.data_ptr() else "Recompute"
    return {"action": action, "shape": list(merged.shape), "strides": list(merged.stride())}


def model(name: str) -> dict[str, list[int]]:
    import models

    return models.result_in_pytorch(name)


def list_safetensors(path):
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}


def list_pt(path):
    import torch

    return {name: list(tensor.shape) for name, tensor in torch.load(path, mmap=True).items()}


def _summary(array):
    import numpy as np

    figures = array.min(), array.max(), array.mean(), array.std(), np.isnan(array).sum()
    return dict(zip(("min", "max", "mean", "std", "nan"), map(float, figures)))


def _stem(path):
    return os.path.splitext(path)[0]


def stats_npy(path):
    import numpy as np

    return {_stem(path): _summary(np.load(path))}


def stats_hdf5(path):
    import h5py

    with h5py.File(path) as file:
        return {"x": _summary(file["x"][:])}


def stats_zarr(path):
    import zarr

    return {"x": _summary(zarr.open_array(path, path="x")[:])}


def stats_json(path):
    import numpy as np

    with open(path) as file:
        return {_stem(path): _summary(np.array(json.load(file)))}


def _torch_summary(values):
    figures = *values.aminmax(), values.mean(), values.std(correction=0), values.isnan().sum()
    return dict(zip(("min", "max", "mean", "std", "nan"), map(float, figures)))


def stats_torch(path):
    from safetensors import safe_open

    with safe_open(path, "pt") as file:
        return {name: _torch_summary(file.get_tensor(name).float()) for name in file.keys()}


def _gptq_weight(part):
    import torch

    shifts = torch.arange(0, 32, 4, dtype=torch.int32)
    codes = (part("qweight")[:, None] >> shifts[:, None] & 15).flatten(0, 1)
    zeros = (part("qzeros")[..., None] >> shifts & 15).flatten(1) + 1
    groups = part("g_idx")
    return ((codes - zeros[groups]) * part("scales").float()[groups]).T


def _fp8_weight(part):
    scales = part("weight_scale_inv")
    blocks = part("weight").float().view(len(scales), 128, -1, 128)
    return blocks * scales[:, None, :, None]


def stats_dequantised(scheme, path):
    from safetensors import safe_open

    formula = {"gptq": _gptq_weight, "fp8": _fp8_weight}[scheme]
    with safe_open(path, "pt") as file:

        def summary(layer):
            return _torch_summary(formula(lambda name: file.get_tensor(f"{layer}.{name}")))

        layers = {name.rpartition(".")[0] for name in file.keys()}
        return {f"{layer}.weight": summary(layer) for layer in layers}


def stats_gguf(path):
    import gguf

    return {
        tensor.name: _summary(gguf.dequantize(tensor.data, tensor.tensor_type))
        for tensor in gguf.GGUFReader(path).tensors
    }


def stats_reference(path):
    """Not timed: float64 figures over the finite values of a file in any of three formats."""
    import numpy as np

    if path.endswith(".safetensors"):
        from safetensors.torch import load_file

        arrays = {
            name: (tensor.cdouble().abs() if tensor.is_complex() else tensor.double()).numpy()
            for name, tensor in load_file(path).items()
        }
    else:
        arrays = np.load(path) if path.endswith(".npz") else {_stem(path): np.load(path)}
    summaries = {}
    for name, array in arrays.items():
        finite = array[np.isfinite(array)].astype(np.float64)
        summaries[name] = _summary(finite) if finite.size else {}
        summaries[name]["nan"] = int(np.isnan(array).sum())
    return summaries


def distribution(path, flag, argument=""):
    """Not timed: what one of inspect's flags gives for a file's first tensor, in float64."""
    import numpy as np

    if path.endswith(".safetensors"):
        from safetensors import safe_open

        with safe_open(path, "torch") as file:
            values = file.get_tensor(min(file.keys())).double().numpy()
    else:
        values = np.load(path).astype(np.float64)
    if flag == "--histogram":
        return {"histogram": [{"count": int(count)} for count in np.histogram(values, 20)[0]]}
    if flag == "--quantiles":
        return {"quantiles": np.quantile(values, json.loads(f"[{argument}]")).tolist()}
    if flag == "--top":
        order = np.argsort(-np.abs(values), axis=None, kind="stable")[: int(argument)]
        indices = np.transpose(np.unravel_index(order, values.shape)).tolist()
        return {"top": [{"index": index, "value": values[tuple(index)]} for index in indices]}
    if flag == "--heatmap":
        grid = zip(values.shape, (24, 68), strict=True)  # The most rows and columns in a pipe.
        rows, columns = (range(0, extent, -(-extent // most)) for extent, most in grid)
        cells = np.maximum.reduceat(np.maximum.reduceat(np.abs(values), rows), columns, axis=1)
        return {"heatmap": {"cells": cells.ravel().tolist()}}
    other = 1 - int(argument)
    figures = {name: getattr(values, name)(other) for name in ("min", "max", "mean", "std")}
    figures["norm"] = np.linalg.norm(values, axis=other)
    return {"per_axis": {name: column.tolist() for name, column in figures.items()}}


def cast(path, dtype, output):
    import ml_dtypes
    import numpy as np

    np.load(path).astype(getattr(ml_dtypes, dtype)).tofile(output)


def diff_torch(expected_path, actual_path):
    from safetensors import safe_open

    figures = {}
    with safe_open(expected_path, "pt") as expected, safe_open(actual_path, "pt") as actual:
        for name in expected.keys():
            wanted, found = expected.get_tensor(name).float(), actual.get_tensor(name).float()
            error = found - wanted
            figures[name] = {
                "mismatches": int(error.count_nonzero()),
                "max_abs": float(error.abs().max()),
                "rmse": float(error.square().mean().sqrt()),
            }
    return figures


def diff_reference(expected_path, actual_path):
    """Not timed: two .npy files, where NaN equals NaN."""
    import numpy as np

    expected, actual = np.load(expected_path), np.load(actual_path)
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    return {_stem(expected_path): {"mismatches": int((~same).sum())}}


def column_order(expected_path, actual_path):
    """Not timed: for each of ACTUAL's columns, the one of EXPECTED that has its first values."""
    import numpy as np

    expected, actual = (np.load(path, mmap_mode="r")[:4].T for path in (expected_path, actual_path))
    places = {column.tobytes(): place for place, column in enumerate(expected)}
    return [places[column.tobytes()] for column in actual]


def stack(folder, axis, output):
    import numpy as np

    names = sorted(os.listdir(folder), key=lambda name: int(_stem(name)))
    np.save(output, np.stack([np.load(f"{folder}/{name}") for name in names], int(axis)))


def pad_lines(path, output):
    import numpy as np

    with open(path) as file:
        rows = [json.loads(line)["input_ids"] for line in file]
    padded = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for number, row in enumerate(rows):
        padded[number, : len(row)] = row
    np.save(output, padded)


def check_lines(path):
    import math

    with open(path) as file:
        finite = [math.isfinite(value) for line in file for value in json.loads(line).values()]
    return {"ok": all(finite), "checked": len(finite)}


def transpose(path, output):
    import numpy as np

    np.save(output, np.ascontiguousarray(np.load(path, mmap_mode="r").T))


def copy(path, output):
    import numpy as np

    np.save(output, np.ascontiguousarray(np.load(path), "<f4"))


def permute(path, dtype, offset_bytes, shape, axes, output):
    import numpy as np

    array = np.memmap(path, dtype, "r", int(offset_bytes), tuple(json.loads(f"[{shape}]")))
    np.save(output, np.ascontiguousarray(array.transpose(json.loads(f"[{axes}]"))))


def corner(path):
    import numpy as np

    return np.load(path, mmap_mode="r")[8000:8004, ::4096].tolist()


def hub_list(name: str) -> dict[str, list[int]]:
    from huggingface_hub import parse_safetensors_file_metadata

    tensors = parse_safetensors_file_metadata("org/public", name).tensors
    return {key: tensor.shape for key, tensor in tensors.items()}


def hub_tensor(name: str, key: str) -> dict[str, dict[str, float]]:
    """In as few requests as the client allows: one for the header, and one for the values."""
    import numpy as np
    from huggingface_hub import get_session, hf_hub_url

    def fetch(begin: int, end: int) -> bytes:
        headers = {"range": f"bytes={begin}-{end - 1}"}
        return get_session().get(hf_hub_url("org/public", name), headers=headers).content

    head = fetch(0, 100_000)
    start = 8 + int.from_bytes(head[:8], "little")
    begin, end = json.loads(head[8:start])[key]["data_offsets"]
    return {key: _summary(np.frombuffer(fetch(start + begin, start + end), np.float32))}


def inflate(path):
    import zipfile

    with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as member:
        while member.read(1 << 20):
            pass


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
