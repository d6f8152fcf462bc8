import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import tenspect
import torch
from tenspect._borrow import borrow

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


def seen(value):
    """The values as the library reads them, after a trip through a file."""
    tenspect.save("seen.safetensors", {"x": value})
    return np.asarray(tenspect.open("seen.safetensors")["x"]).tolist()


def described(value):
    return tenspect.inspect(value).json["tensors"][0]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "array",
    [
        GRID.T,
        GRID[::-1, ::-2],
        GRID[1:, 2],
        GRID[:0],
        np.broadcast_to(GRID[0], (3, 6)),
        read_only(GRID),
        GRID.astype(">i4").T,
        (GRID * 1j + 1).astype(">c8"),
        GRID.astype(ml_dtypes.bfloat16)[::-1].T,
        GRID.astype(ml_dtypes.float8_e4m3fn).T,
        np.frombuffer(b"." + GRID.tobytes(), np.float32, offset=1),
        np.array(2.5),
        np.uint16(7),
        np.True_,
        ml_dtypes.bfloat16(1.5),
    ],
)
def test_numpy_arrays_keep_their_dtypes_strides_and_values(array):
    tensor = described(array)
    assert (tensor["dtype"], tensor["shape"]) == (array.dtype.name, list(array.shape))
    if array.size:
        assert tensor["strides"] == [stride // array.itemsize for stride in array.strides]
    assert seen(array) == array.tolist()


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "float4_e2m1fn", "float6_e2m3fn"])
def test_sub_byte_values_take_a_byte_each_in_numpy(name):
    array = np.array([[1, -2, 0], [-1, 1, 1]]).astype(getattr(ml_dtypes, name)).T
    assert described(array)["dtype"] == name
    assert tenspect.diff(array, array.astype(np.float32), ignore_dtype=True)


def test_a_field_of_packed_records():
    records = np.array([(1, 2.5), (3, 4.5)], dtype="u1,<f4")
    assert seen(records["f1"]) == [2.5, 4.5]


@pytest.mark.parametrize(
    "value, message",
    [
        (np.array(["a"]), "<U1"),
        (np.zeros(1, np.longdouble), "not supported"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "mask"),
        (2**64, "64 bits"),
        (torch.nn.LazyLinear(1).weight, "lazy"),
    ],
    ids=["text", "long double", "masked", "huge", "lazy"],
)
def test_what_cannot_cross_is_refused(value, message):
    with pytest.raises(tenspect.InputError, match=message):
        tenspect.inspect(value)


def test_a_tensor_without_memory_is_refused():
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(8)[4:]
    freed = torch.ones(8)[4:]
    freed.untyped_storage().resize_(0)
    with pytest.raises(tenspect.InputError, match="FakeTensor has no memory"):
        tenspect.check(fake, finite=True)
    with pytest.raises(tenspect.InputError, match="freed"):
        tenspect.check(freed, finite=True)


BASE = torch.from_numpy(GRID)
COMPLEX = torch.complex(BASE, BASE + 1)


@pytest.mark.parametrize(
    "tensor",
    [
        BASE.T[1:, ::2],
        BASE[:1].expand(3, 6),
        BASE[:, None, :1],
        BASE[0, 1],
        torch.nn.Parameter(BASE),
        torch.nn.Parameter(BASE).T * 2,
        BASE.bfloat16().T,
        BASE.to(torch.float8_e4m3fn).T,
        BASE.to(torch.float8_e5m2)[0, 3],
        BASE.to(torch.uint16),
        BASE > 3,
        COMPLEX.conj().T,
        COMPLEX.conj().imag,
        torch._neg_view(COMPLEX.conj()),
    ],
)
def test_torch_tensors_keep_their_dtypes_strides_and_values(tensor):
    found = described(tensor)
    assert "torch." + found["dtype"] == str(tensor.dtype)
    assert found["strides"] == list(tensor.stride())
    assert seen(tensor) == tensor.resolve_conj().resolve_neg().tolist()


def test_sparse_and_quantised_tensors_give_their_values():
    assert seen(BASE.to_sparse()) == GRID.tolist()
    assert seen(torch.quantize_per_tensor(BASE, 0.5, 3, torch.qint8)) == GRID.tolist()


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float8_e4m3fn", "int32", "bool"])
def test_jax_arrays(name):
    array = jnp.asarray(GRID).astype(name)
    assert described(array)["dtype"] == name
    assert seen(array) == array.tolist()


class Exporter:
    """All that the protocol asked for before its version 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize(
    "view",
    [
        lambda array: array.T[::-1],
        lambda array: array.view(ml_dtypes.bfloat16),
        lambda array: torch.nn.Parameter(torch.from_numpy(array)),
        lambda array: torch.from_numpy(array).view(torch.complex64).conj(),
        lambda array: torch.from_numpy(array).view(torch.complex64).conj().imag,
        Exporter,
    ],
)
def test_nothing_is_copied(view):
    array = GRID.copy()
    tensor = tenspect.Tensor(borrow(view(array)))
    assert np.asarray(tensor).any()
    array[:] = 0
    assert not np.asarray(tensor).any()


def test_a_cuda_tensor_is_read_through_the_driver():
    """With a stand-in for the driver, whose device memory is the host's."""
    source = Path(__file__).with_name("mock_cuda.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", source],
        check=True,
    )
    subprocess.run([sys.executable, Path(__file__).with_name("on_mock_cuda.py")], check=True)
