"""Writes the PyTorch samples with torch, numpy, ml_dtypes, dill, joblib and jax.

python make.py [FUNCTION...]
"""

import argparse
import array
import collections
import dataclasses
import datetime
import decimal
import enum
import os
import pathlib
import pickle
import sys
import zipfile
from unittest import mock

import dill
import jax.numpy as jnp
import joblib
import ml_dtypes
import numpy as np
import torch
from torch import nn
from torch.testing._internal.two_tensor import TwoTensor

os.chdir(os.path.dirname(os.path.abspath(__file__)))


def arange(*shape):
    return torch.arange(float(np.prod(shape))).reshape(shape)


def save_legacy(value, path, protocol=2):
    torch.save(value, path, pickle_protocol=protocol, _use_new_zipfile_serialization=False)


def linear():
    layer = nn.Linear(3, 2)
    layer.load_state_dict({"weight": arange(2, 3), "bias": arange(2)})
    return layer


def views():
    base = arange(3, 4)
    value = {
        "base": base,
        "transposed": base.t(),
        "slice": base[1:, ::2],
        "expanded": base[0, :2].expand(2, 2),
        "scalar": base[2, 3],
        "empty": base[3:],
    }
    for protocol in range(2, 6):
        torch.save(value, f"views_protocol{protocol}.pt", pickle_protocol=protocol)
    save_legacy(value, "views_legacy2.pt")
    save_legacy(value, "views_legacy5.pt", 5)
    torch.save(arange(1, 2, 2, 2).to(memory_format=torch.channels_last), "channels_last.pt")
    z = torch.tensor([1 + 2j, 3 - 4j])
    torch.save({"conj": z.conj(), "neg": z.clone().conj().imag}, "lazy_bits.pt")


def dtypes():
    names = """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32
        float64 complex32 complex64 complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2
        float8_e5m2fnuz float8_e8m0fnu""".split()
    value = {name: torch.tensor([1.0, 2.0, 4.0]).to(getattr(torch, name))[1:] for name in names}
    value["float4_e2m1fn"] = torch.tensor([0x64], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    save_legacy(value, "dtypes.pt", 4)


def checkpoint():
    model = linear()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.5)
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    state = optimizer.state_dict()
    state["param_groups"] = [{"lr": 0.5, "params": [0, 1]}]
    arguments = argparse.Namespace(
        folder=pathlib.PurePosixPath("runs/a"), device=torch.device("cuda:1"), dtype=torch.bfloat16
    )
    torch.save(
        {
            "epoch": 3,
            "loss": np.float32(0.25),
            "seed": 2**64 - 1,
            "arguments": arguments,
            "saved": datetime.datetime(2024, 5, 6, 7, 8, 9),
            "model": model.state_dict(),
            "optimizer": state,
        },
        "checkpoint.pt",
    )


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([linear()])
        self.tied = self.layers[0].weight
        self.register_buffer("count", torch.tensor(7))
        self.cache = [self.layers[0].bias, arange(1)]


class Tagged(torch.Tensor):
    pass


class Split(enum.Enum):
    TRAIN = "train"


@dataclasses.dataclass
class Sample:
    image: torch.Tensor
    label: int


class Slotted:
    __slots__ = ("weight",)


Pair = collections.namedtuple("Pair", "first second")


def objects():
    torch.save(Model(), "module.pt")

    noted = arange(2)
    noted.scale = arange(1)
    torch.save(
        {
            "parameter": nn.Parameter(arange(2)),
            "tagged": arange(2).as_subclass(Tagged),
            "noted": noted,
            "storage": torch.tensor([1, 2], dtype=torch.uint8).untyped_storage(),
        },
        "subclasses.pt",
    )

    one = arange(1)
    slotted = Slotted()
    slotted.weight = one
    value = {
        "sample": Sample(one, 4),
        "slotted": slotted,
        "pair": Pair(one, one),
        "queue": collections.deque([one]),
        "lists": collections.defaultdict(list, a=[one]),
        "keys": {(1, 2): one, None: one, Split.TRAIN: one, b"raw": one, 0.5: one, one: one},
    }
    value["again"] = value["sample"]
    value["cycle"] = value
    torch.save(value, "objects.pt")


def devices():
    value = {
        "gpu": arange(2),
        "meta": torch.empty(2, 3, device="meta").t(),
        "lazy": nn.UninitializedParameter(),
    }
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(value, "devices.pt")
    with mock.patch("sys.byteorder", "big"):
        torch.save(torch.from_numpy(arange(3).numpy().byteswap()), "big_endian.pt")


def undecodable():
    eye = torch.eye(2)
    save_legacy(
        {
            "dense": eye,
            "coo": eye.to_sparse(),
            "csr": eye.to_sparse_csr(),
            "quantised": torch.quantize_per_tensor(eye, 0.5, 0, torch.qint8),
            "nested": torch.nested.nested_tensor([arange(1), arange(2)]),
            "jagged": torch.nested.nested_tensor_from_jagged(arange(3), torch.tensor([0, 1, 3])),
            "wrapper": TwoTensor(arange(2), arange(2)),
        },
        "undecodable.pt",
        4,
    )


def arrays():
    cube = np.arange(8, dtype="f4").reshape(2, 2, 2)
    value = {
        "c": cube,
        "fortran": cube.T,
        "permuted": cube.transpose(1, 2, 0),
        "big_endian": np.array([200, -2], ">i2"),
        "empty": np.zeros((0, 2)),
        "bfloat16": np.array([1.5], ml_dtypes.bfloat16),
        "void": np.zeros(1, "V2"),
        "records": np.array([(1, [2, 3])], [(("A title", "id"), "u1"), ("xy", "f4", (2,))]),
        "objects": np.array([None, arange(2)], object),
        "scalars": [np.int16(-3), np.bool_(True), np.str_("é"), np.dtype("f2"), 1 + 2j],
    }
    torch.save(value, "arrays_protocol2.pt")
    torch.save(value, "arrays_protocol5.pt", pickle_protocol=5)
    with open("plain.pkl", "wb") as file:
        pickle.dump({"tensor": arange(2, 3).t(), "array": cube}, file, 4)


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(arange(2))
        self.history = [arange(1)]
        self.register_buffer("sparse", torch.eye(2).to_sparse())


def torchscript():
    module = torch.jit.script(Scripted())
    # Given as text, so that the archive records no path of a source file.
    module.define("def forward(self, x):\n  return x * self.weight\n")
    module.save("script.pt")
    torch.jit.freeze(module.eval()).save("frozen.pt")


def script_bits():
    module = nn.Module()
    z = torch.tensor([1 + 2j, 3 - 4j])
    module.register_buffer("conj", z.conj())
    module.register_buffer("neg", z.clone().conj().imag)
    torch.jit.script(module).save("script_bits.pt")


class Measured(np.ndarray):
    """Pickles as a quantity with a unit does: NumPy's state inside its own."""

    def __reduce__(self):
        function, arguments, state = super().__reduce__()
        return function, arguments, (state, {"error": np.array([0.5])})


class SlottedTensor(torch.Tensor):
    __slots__ = ("extra",)


def wrapped():
    values = np.array([[1, 2], [3, 4]], "f4")
    slotted = arange(2).as_subclass(SlottedTensor)
    slotted.extra = arange(1)
    torch.save(
        {
            "jax": jnp.array(values),
            "measured": values.view(Measured),
            "slotted": slotted,
            "array": array.array("h", [1, -2]),
        },
        "wrapped.pt",
    )
    torch.save({"dill": values}, "dill.pt", pickle_module=dill)
    joblib.dump(
        {"c": values, "fortran": values.T, "objects": np.array([None, values], object), "after": 7},
        "arrays.joblib",
    )


def text_protocols():
    value = {
        "x": np.array([10, 92, 200], "u1"),
        "é\n名": np.array(1.5),
        "seed": 2**64 - 1,
        "flag": True,
        "rate": 0.25,
        "tensor": arange(2),
    }
    for protocol in 0, 1:
        pathlib.Path(f"protocol{protocol}.pkl").write_bytes(pickle.dumps(value, protocol))
    save_legacy(arange(2), "legacy_protocol1.pt", 1)


def numbers():
    nan = float("nan")
    layer = nn.Module()
    layer.eps, layer.width = 0.5, 3
    torch.save(
        {
            "w": arange(2),
            "epoch": 3,
            "best": float("inf"),
            "losses": [0.5, 1, nan],
            "numpy": np.float32(nan),
            "complex": complex(1, nan),
            "layer": layer,
            "decimal": decimal.Decimal("NaN"),
            "options": argparse.Namespace(lr=0.25),
            "saved": datetime.date(2024, 5, 6),
            "digest": bytes(range(32)),
        },
        "numbers.pt",
    )


class Exported(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(arange(2, 3))
        self.register_buffer("column", self.weight.detach()[:, 1])
        self.table = arange(3).bfloat16()

    def forward(self, x):
        return x @ self.weight.t() + self.column + self.table.sum()


def exported():
    """Without the graph, which is long and holds source paths."""
    torch.export.save(torch.export.export(Exported(), (arange(1, 3),)), "exported.pt2")
    with zipfile.ZipFile("exported.pt2") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile("exported.pt2", "w") as archive:
        for name, content in members.items():
            is_dropped = "/models/" in name or "/sample_inputs/" in name
            archive.writestr(zipfile.ZipInfo(name), b"{}" if is_dropped else content)


def package():
    with torch.package.PackageExporter("package.pt") as exporter:
        exporter.extern("**")
        exporter.save_pickle("model", "weights", linear().state_dict())
        exporter.save_pickle("model", "settings.pkl", {"rate": 0.5})
        exporter.save_text("model", "notes.txt", "a linear layer")


def compressed():
    value = {"w": np.arange(3, dtype="f4"), "half": np.array([1.5, -2], ml_dtypes.bfloat16)}
    for method in ("zlib", "bz2", "lzma", "xz", "lz4"):
        joblib.dump(value, f"{method}.joblib", compress=(method, 3))


WRITERS = (
    views,
    dtypes,
    checkpoint,
    objects,
    devices,
    undecodable,
    arrays,
    torchscript,
    script_bits,
    wrapped,
    text_protocols,
    numbers,
    exported,
    package,
    compressed,
)
for write in [globals()[name] for name in sys.argv[1:]] or WRITERS:
    write()
