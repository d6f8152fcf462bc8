"""Makes the benchmark's inputs: `inputs.py NAME...` writes those that are missing."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ml_dtypes
import models
import numpy as np

MIB = 1 << 20
SIDE = 16384  # A square of float32 with this side is 1 GiB.


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def save_npy(path, array):
    with open(path, "wb") as file:
        np.save(file, array)


def nudged(array):
    """Moves every float32 to its neighbour, so that no cause explains the difference."""
    return (array.view(np.int32) ^ 1).view(np.float32)


def bf16_weights(nudge=0):
    """128 tensors of 8 MiB. A nudge of 1 moves every value to its neighbour."""
    import torch

    return {
        f"layers.{layer}.weight": (
            torch.from_numpy(normal(2048, 2048, seed=layer) * 0.02).bfloat16().view(torch.int16)
            ^ nudge
        ).view(torch.bfloat16)
        for layer in range(128)
    }


def save_safetensors(path, tensors):
    from safetensors.torch import save_file

    save_file(tensors, path)


def save_pt(path):
    import torch

    with open(path, "wb") as file:
        torch.save(bf16_weights(), file)


def save_hdf5(path):
    import h5py

    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=normal(SIDE, SIDE), compression="gzip", shuffle=True)


def save_zarr(path):
    """With zarr's own choice of chunks and codec."""
    import zarr

    zarr.create_array(path, name="x", data=normal(SIDE, SIDE))


def save_samples(path, count, shape):
    path.mkdir()
    for number in range(count):
        np.save(path / f"{number}.npy", normal(*shape, seed=number))


def save_json(path, digits):
    """About 100 MB, in rows of 1,000."""
    rows = normal(5000 if digits == 17 else 12000, 1000).astype(np.float64) / 3
    path.write_text(json.dumps((rows if digits == 17 else rows.round(digits)).tolist()))


def save_token_lines(path):
    """400,000 lines of 8 to 128 token ids and a label: 191 MB."""
    random = np.random.default_rng(0)
    with open(path, "w") as file:
        for length in random.integers(8, 129, 400_000):
            ids = random.integers(0, 30_522, length).tolist()
            print(json.dumps({"input_ids": ids, "label": ids[0] % 2}), file=file)


def save_typed(path, dtype):
    """256 MiB of one dtype."""
    import torch

    values = torch.from_numpy(normal(256 * MIB // np.dtype(dtype).itemsize) * 20)
    if np.dtype(dtype).kind == "c":
        values = torch.complex(values, values.flip(0))
    save_safetensors(path, {"values": values.to(getattr(torch, np.dtype(dtype).name))})


def with_nans(share):
    values = normal(8192, 8192)
    values[np.random.default_rng(1).random(values.shape, dtype=np.float32) < share] = np.nan
    return values


def with_columns_reordered():
    return normal(8192, 8192).take(np.random.default_rng(1).permutation(8192), axis=1)


def save_gguf(path, kind, scale_bytes):
    """16 tensors of 4096 by 4096: random codes under small float16 scales."""
    import gguf

    kind = gguf.GGMLQuantizationType[kind]
    block_elements, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "bench")
    for layer in range(16):
        blocks = random.integers(0, 256, (4096 * 4096 // block_elements, block_bytes), np.uint8)
        scales = random.uniform(1e-4, 1e-3, (len(blocks), scale_bytes // 2)).astype(np.float16)
        blocks[:, :scale_bytes] = scales.view(np.uint8)
        writer.add_tensor(f"blk.{layer}.weight", blocks.reshape(4096, -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def save_quantised(path, scheme):
    """16 weights of 4096 by 4096, as 4-bit GPTQ in groups of 128 or as FP8 in blocks of 128."""
    import torch

    torch.manual_seed(0)
    tensors = {}
    for layer in range(16):
        if scheme == "gptq":
            parts = {
                "qweight": torch.randint(-(2**31), 2**31, (512, 4096)).int(),
                # No stored zero is 15, which has no one meaning.
                "qzeros": torch.randint(2**31, (32, 512)).int() & 0x77777777,
                "scales": (torch.rand(32, 4096) / 100).half(),
                "g_idx": torch.arange(4096).int() // 128,
            }
        else:
            parts = {
                "weight": (torch.randn(4096, 4096) * 50).to(torch.float8_e4m3fn),
                "weight_scale_inv": torch.rand(32, 32) / 1000,
            }
        tensors |= {f"layers.{layer}.{name}": part for name, part in parts.items()}
    save_safetensors(path, tensors)


def save_deflated(path):
    with open(path, "wb") as file:
        np.savez_compressed(file, values=normal(32 * MIB))


def save_tiny(path, count, length=8, seed=0):
    from safetensors.numpy import save_file

    rows = normal(count, length, seed=seed)
    save_file({f"t.{number}": row for number, row in enumerate(rows)}, path)


def save_layers(path, count):
    from safetensors.numpy import save_file

    names = (f"layers.{layer}.{part}.weight" for layer in range(count) for part in "qkvo")
    save_file(dict(zip(names, normal(4 * count, 8), strict=True)), path)


def save_spec(path, count):
    """One glob for each layer of `save_layers`, in four forms."""
    forms = ("layers.{}.*", "*.{}.*.weight", "*s.{}.[qkvo].*", "layers.{}.{{q,k,v,o}}.weight")
    rules = {forms[layer % 4].format(layer): {"shape": "D"} for layer in range(count)}
    path.write_text(json.dumps({"tensors": rules, "allow_extra": False}))


def save_tiny_pt(path, count):
    import torch

    rows = enumerate(normal(count, 8))
    with open(path, "wb") as file:
        torch.save({f"t.{number}": torch.from_numpy(row.copy()) for number, row in rows}, file)


def save_model(path, layers, side, is_port=False, shared=0):
    """Four bfloat16 matrices a layer. Its port renames, interleaves, fuses and transposes them.

    `shared` is the size of a part that all layers have in common, in units of their own.
    """
    import torch

    tensors = {}
    for layer in range(layers):
        values = normal(4, side, side, seed=layer)
        if shared:
            values += shared * normal(4, side, side, seed=layers)
        q, k, v, o = torch.from_numpy(values * 0.02).bfloat16()
        if is_port:
            rotary = q.reshape(-1, 2, 32, side).transpose(1, 2).reshape(side, side)
            parts = {"attn_q": rotary, "attn_kv": torch.cat([k, v]), "attn_out": o.T}
            parts = {f"blk.{layer}.{name}": part.half() for name, part in parts.items()}
        else:
            parts = {"q": q, "k": k, "v": v, "o": o}
            parts = {f"layers.{layer}.{name}": part for name, part in parts.items()}
        tensors |= {name: part.contiguous().clone() for name, part in parts.items()}
    save_safetensors(path, tensors)


def save_hub(path: Path) -> None:
    """The files of the imitated Hub: 120 MiB each, in 300 tensors or in one."""
    import torch

    path.mkdir()
    many = {f"layers.{n}.weight": torch.from_numpy(normal(128, 819, seed=n)) for n in range(300)}
    torch.save(many, path / "many.pt")
    save_safetensors(path / "many.safetensors", many)
    save_safetensors(path / "one.safetensors", {"weight": torch.from_numpy(normal(6144, 5120))})


MAKERS: dict[str, Callable[..., object]] = {
    "packages": models.install_packages,
    "square.npy": lambda path: save_npy(path, normal(SIDE, SIDE)),
    "square.bin": lambda path: normal(SIDE, SIDE).tofile(path),
    "tenth.npy": lambda path: save_npy(path, normal(SIDE, SIDE // 10)),
    "weights.safetensors": lambda path: save_safetensors(path, bf16_weights()),
    "nudged.safetensors": lambda path: save_safetensors(path, bf16_weights(nudge=1)),
    "weights.pt": save_pt,
    "hub": save_hub,
    "samples": lambda path: save_samples(path, 10_000, (3, 64, 64)),
    "items-10k": lambda path: save_samples(path, 10_000, (3, 60, 60)),
    "items-100k": lambda path: save_samples(path, 100_000, (3, 60, 60)),
    "small-10k": lambda path: save_samples(path, 10_000, (3, 8, 8)),
    "small-100k": lambda path: save_samples(path, 100_000, (3, 8, 8)),
    "digits-17.json": lambda path: save_json(path, 17),
    "digits-4.json": lambda path: save_json(path, 4),
    "tokens.jsonl": save_token_lines,
    "short.jsonl": lambda path: path.write_text('{"a":1}\n{"a":2}\n{"a":3}\n' * 1_300_000),
    "row-major.npy": lambda path: save_npy(path, normal(8192, 8192)),
    "fortran.npy": lambda path: save_npy(path, np.asfortranarray(nudged(normal(8192, 8192)))),
    "row-major-copy.npy": lambda path: save_npy(path, normal(8192, 8192)),
    "reordered-columns.npy": lambda path: save_npy(path, with_columns_reordered()),
    "big-endian.npy": lambda path: save_npy(path, normal(8192, 8192).astype(">f4")),
    "rectified.npy": lambda path: save_npy(path, np.maximum(normal(8192, 8192), 0)),
    "all-nan.npy": lambda path: save_npy(path, with_nans(1)),
    "half-nan.npy": lambda path: save_npy(path, with_nans(0.5)),
    "q4_k.gguf": lambda path: save_gguf(path, "Q4_K", scale_bytes=4),
    "q8_0.gguf": lambda path: save_gguf(path, "Q8_0", scale_bytes=2),
    "gptq.safetensors": partial(save_quantised, scheme="gptq"),
    "fp8.safetensors": partial(save_quantised, scheme="fp8"),
    "gzipped.h5": save_hdf5,
    "default.zarr": save_zarr,
    "deflated.npz": save_deflated,
    "tiny-10k.safetensors": lambda path: save_tiny(path, 10_000),
    "tiny-100k.safetensors": lambda path: save_tiny(path, 100_000),
    "rows-2k.safetensors": lambda path: save_tiny(path, 2048, 1024),
    "other-rows-2k.safetensors": lambda path: save_tiny(path, 2048, 1024, seed=1),
    "tiny-10k.pt": partial(save_tiny_pt, count=10_000),
    "tiny-100k.pt": partial(save_tiny_pt, count=100_000),
}
for each in (ml_dtypes.float8_e4m3fn, "i1", "i2", "f2", "i4", "i8", "f8", "c8"):
    MAKERS[f"{np.dtype(each).name}.safetensors"] = partial(save_typed, dtype=each)

for count in (700, 7000):
    MAKERS[f"layers-{count}.safetensors"] = partial(save_layers, count=count)
    MAKERS[f"globs-{count}.json"] = partial(save_spec, count=count)

for size, layers, side in (("1g", 32, 2048), ("1k", 250, 128), ("10k", 2500, 128)):
    MAKERS[f"model-{size}.safetensors"] = partial(save_model, layers=layers, side=side)
    MAKERS[f"port-{size}.safetensors"] = partial(save_model, layers=layers, side=side, is_port=True)
for role in ("model", "port"):
    MAKERS[f"{role}-alike.safetensors"] = partial(MAKERS[f"{role}-1k.safetensors"], shared=10)


def main():
    for name in (word.replace("hf://", "hub/").split("/")[0] for word in sys.argv[1:]):
        if name in MAKERS and not os.path.exists(name):
            print(f"making {name}", file=sys.stderr)
            unfinished = Path(f"unfinished-{os.getpid()}")
            MAKERS[name](unfinished)
            unfinished.rename(name)
    os.sync()


if __name__ == "__main__":
    main()
