"""Makes the inputs of cliffs.py: `cliff_inputs.py FOLDER LAYOUT.FORMAT...` writes the missing ones.

Each gets folders LAYOUT.FORMAT/1 and /10, with the files `a`, an equal `same` and a `b` that
differs. The layout says what grows.
"""

import bz2
import gzip
import io
import json
import lzma
import pickle
import shutil
import struct
import sys
import zipfile
from functools import partial
from pathlib import Path

import cbor2
import gguf
import h5py
import joblib
import msgpack
import numpy as np
import onnx
import pyarrow as pa
import safetensors.numpy
import torch
import torch.distributed.checkpoint
import zstandard

ELEMENTS = 1 << 19  # 2 MiB of float32


def one(shape, dtype="f4", elements=ELEMENTS):
    return lambda normal, n: {"x": normal(elements * n).reshape(shape).astype(dtype)}


def many(count, name="layers.{}.weight", shape=(4, 8)):
    return lambda normal, n: {name.format(i): x for i, x in enumerate(normal((count * n, *shape)))}


def ragged(count):
    return lambda normal, n: {str(i): normal(1 + i * 7 % 31) for i in range(count * n)}


# Each gives tensors, from a source of normal values and the scale.
LAYOUTS = {
    **dict.fromkeys(("square", "crossed", "chunks", "columns", "lump", "q8_0"), one((2048, -1))),
    **{dtype: one((2048, -1), dtype) for dtype in "float16 float64 int8 int64 complex64".split()},
    "tall": one((-1, 2)),
    "rows": one((-1, 8)),
    "wide": one((2, -1)),
    "axes": one((-1, *[4] * 7)),
    "small": one((-1, 64), elements=1 << 16),
    "line": one((1, -1), elements=1 << 16),
    "names": many(1000),
    "layers": many(200),
    "tied": many(1000),
    "keys": many(1),
    "ragged": ragged(1000),
    "items": ragged(10_000),
    "pairs": lambda normal, n: [(x, np.float32(1)) for x in normal((1000 * n, 8))],
    "rank": lambda normal, n: many(200, shape=(4, *[1] * (6 * n - 2), 8))(normal, 1),
    "long": lambda normal, n: many(200, "w" * 500 * n + ".{}")(normal, 1),
    "nested": lambda normal, n: many(200, "{0}." * 12 * n + "w")(normal, 1),
    "fp8": lambda normal, n: {
        f"layers.{i}.weight{part}": normal(shape)
        for i in range(100 * n)
        for part, shape in (("", (32, 128)), ("_scale_inv", (1, 1)))
    },
}


def first(tensors):
    return next(iter(tensors.values()))


def layout_of(path):
    return path.parts[-3].split(".")[0]


def metadata_for(path):
    count = 1000 * int(path.parent.name) if layout_of(path) == "keys" else 0
    return {f"key.{i}": f"{path.stem} {i}" for i in range(count)}


def chunks_for(path, x):
    return {"chunks": (16, 32), "columns": (len(x), 1), "lump": x.shape}.get(layout_of(path))


def state_of(path, tensors):
    state = {name: torch.from_numpy(x.copy()) for name, x in tensors.items()}
    if layout_of(path) == "tied":
        return dict(zip(state, torch.stack(list(state.values())), strict=True))
    if layout_of(path) == "fp8":
        return {n: x.to(torch.float8_e4m3fn) if x.numel() > 1 else x for n, x in state.items()}
    return state


def save_gguf(path, tensors):
    writer = gguf.GGUFWriter(path, "llama")
    for key, text in metadata_for(path).items():
        writer.add_string(key, text)
    kind = gguf.GGMLQuantizationType["Q8_0" if layout_of(path) == "q8_0" else "F32"]
    for name, x in tensors.items():
        writer.add_tensor(name, gguf.quantize(x, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def save_hdf5(path, tensors):
    codec = "gzip" if layout_of(path) == "lump" else None
    with h5py.File(path, "w") as file:
        file.attrs.update(metadata_for(path))
        for name, x in tensors.items():
            file.create_dataset(name, data=x, chunks=chunks_for(path, x), compression=codec)


def save_keras(path, tensors):
    save_hdf5(path, tensors)
    weights = path.read_bytes()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.0.0"}')
        archive.writestr("config.json", "{}")
        archive.writestr("model.weights.h5", weights)


def save_zarr(path, tensors):
    """Version 2 with no codec. The library is too slow to write so many files."""
    path.mkdir()
    (path / ".zgroup").write_text('{"zarr_format": 2}')
    for name, x in tensors.items():
        chunks = chunks_for(path, x)
        (path / name).mkdir()
        array = {"zarr_format": 2, "shape": x.shape, "chunks": chunks or x.shape}
        array |= {"dtype": "<f4", "order": "C", "fill_value": 0, "compressor": None}
        (path / name / ".zarray").write_text(json.dumps(array))
        for column, chunk in enumerate(x.T if chunks else [x]):
            (path / name / f"0.{column}").write_bytes(chunk.tobytes())


def save_arrow(path, tensors):
    if layout_of(path) == "items":
        table = pa.table({"ids": list(tensors.values())})
    else:
        lists = pa.FixedSizeListArray.from_arrays
        table = pa.table({name: lists(x.ravel(), x.shape[1]) for name, x in tensors.items()})
    with pa.ipc.new_file(str(path), table.schema) as sink:
        sink.write_table(table)


def save_files(path, tensors):
    path.mkdir()
    for name, x in tensors.items():
        np.save(path / f"{name}.npy", x)
    path.with_suffix(".list").write_text("".join(f"{path.name}/{name}.npy\n" for name in tensors))


def save_shards(path, tensors):
    path.mkdir()
    homes = {n: f"model-{i + 1:05}-of-{len(tensors):05}.safetensors" for i, n in enumerate(tensors)}
    for name, home in homes.items():
        safetensors.numpy.save_file({name: tensors[name]}, path / home)
    (path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))


def save_exported(path, tensors):
    module = torch.nn.Identity()
    for name, x in state_of(path, tensors).items():
        module.register_buffer(name.replace(".", "_"), x)
    torch.export.save(torch.export.export(module, (torch.ones(1),)), path)


def save_package(path, tensors):
    with torch.package.PackageExporter(path) as exporter:
        exporter.extern("**")
        exporter.save_pickle("model", "weights", state_of(path, tensors))


def onnx_bytes(tensors):
    """Each tensor is also an input, for --fits."""
    weights = [onnx.numpy_helper.from_array(x, name) for name, x in tensors.items()]
    inputs = [onnx.helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in weights]
    nodes = [onnx.helper.make_node("Relu", [name], [f"{name}.out"]) for name in tensors]
    graph = onnx.helper.make_graph(nodes, "graph", inputs, [], weights)
    return onnx.helper.make_model(graph).SerializeToString()


def flax_bytes(tensors):
    def packed(x):
        return msgpack.ExtType(1, msgpack.packb((x.shape, x.dtype.name, x.tobytes())))

    return msgpack.packb(tensors, default=packed)


def burnpack_bytes(tensors):
    size = first(tensors).nbytes
    entries = {
        name: {"dtype": "F32", "shape": x.shape, "data_offsets": [i * size, (i + 1) * size]}
        for i, (name, x) in enumerate(tensors.items())
    }
    header = cbor2.dumps({"tensors": entries})
    return b"".join([b"NRUB", struct.pack("<HI", 1, len(header)), header, *tensors.values()])


def burn_record_bytes(tensors):
    def parameter(x):
        return {"id": "0", "param": {"bytes": x.tobytes(), "shape": x.shape, "dtype": "F32"}}

    metadata = {"float": "f32", "int": "i32", "format": "burn_core::record", "version": "0.21.0"}
    return msgpack.packb({"metadata": metadata, "item": tensors}, default=parameter)


def npy_bytes(tensors):
    file = io.BytesIO()
    np.save(file, first(tensors))
    return file.getvalue()


def listed(x):
    return x.astype("f8").round(4).tolist()


def lines(form):
    return lambda tensors: "".join(form(n, listed(x)) + "\n" for n, x in tensors.items()).encode()


def holding(content):
    return lambda path, tensors: path.write_bytes(content(tensors))


def compressed(compress):
    return holding(lambda tensors: compress(npy_bytes(tensors)))


FORMATS = {
    "safetensors": lambda path, t: safetensors.numpy.save_file(t, path, metadata_for(path) or None),
    "npy": lambda path, t: np.save(path, np.asfortranarray(first(t))),
    "npz": lambda path, t: np.savez(path, **t),
    "deflated": lambda path, t: np.savez_compressed(path.open("wb"), **t),
    "pt": lambda path, t: torch.save(state_of(path, t) | metadata_for(path), path),
    "pt2": save_exported,
    "package": save_package,
    "distcp": lambda path, t: torch.distributed.checkpoint.save(
        state_of(path, t), checkpoint_id=path, no_dist=True
    ),
    "pkl": holding(pickle.dumps),
    "joblib": lambda path, t: joblib.dump(t, path),
    "gguf": save_gguf,
    "h5": save_hdf5,
    "keras": save_keras,
    "zarr": save_zarr,
    "arrow": save_arrow,
    "files": save_files,
    "shards": save_shards,
    "onnx": holding(onnx_bytes),
    "msgpack": holding(flax_bytes),
    "bpk": holding(burnpack_bytes),
    "mpk": holding(burn_record_bytes),
    "bin": holding(lambda t: first(t).tobytes()),
    "gz": compressed(partial(gzip.compress, compresslevel=1)),
    "zst": compressed(zstandard.compress),
    "xz": compressed(partial(lzma.compress, preset=0)),
    "bz2": compressed(partial(bz2.compress, compresslevel=1)),
    "json": holding(lambda t: json.dumps(t, default=listed).encode()),
    "jsonl": holding(lines(lambda name, values: json.dumps({"ids": values, "label": int(name)}))),
    "csv": lambda path, t: np.savetxt(path, first(t), "%.4f", ","),
    "txt": holding(lines(lambda name, values: f"{name}: tensor({values})")),
}


def write_companions(place, names):
    """What the flags read: as long as the list of names."""
    layers = range(len(names))
    globs = {f"layers.{i}.*": {"shape": "4,D"} for i in layers}
    rules = [{"from": name, "to": name, "ops": "x.flip(1)"} for name in names]
    (place / "order.txt").write_text("\n".join(reversed(names)))
    (place / "globs.json").write_text(json.dumps({"tensors": globs}))
    (place / "rules.json").write_text(json.dumps({"version": 1, "rules": rules}))
    (place / "views.py").write_text("x = x.transpose(0, 1).unsqueeze(0)[0]\n" * len(names))
    (place / "copies.py").write_text("x = x.t().reshape(4, 8)\n" * (len(names) // 2))
    (place / "functions.py").write_text(
        "".join(f"def f{i}(x):\n    return x.t() + 1\nx = f{i}(x)\n" for i in layers)
    )


def make(place, layout, suffix):
    for stem, seed in ("a", 0), ("b", 1):
        normal = partial(np.random.default_rng(seed).standard_normal, dtype=np.float32)
        tensors = LAYOUTS[layout](normal, int(place.name))
        FORMATS[suffix](place / f"{stem}.{suffix}", tensors)
    if (layout, suffix) == ("names", "safetensors"):
        write_companions(place, list(tensors))
    (place / f"same.{suffix}").symlink_to(f"a.{suffix}")


if __name__ == "__main__":
    for kind in sys.argv[2:]:
        for place in (Path(sys.argv[1], kind, scale) for scale in ("1", "10")):
            if not any(place.glob("same.*")):
                shutil.rmtree(place, ignore_errors=True)
                place.mkdir(parents=True)
                make(place, *kind.split("."))
