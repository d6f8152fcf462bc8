"""Other libraries' tensors as the library's own, without a copy.

DLPack carries the memory. The rest of this file is for what a framework will not put through it.
A framework that is not in `sys.modules` cannot have made the value, so none is ever imported.
"""

from __future__ import annotations

import struct
import sys
from typing import Any

from . import _native
from ._errors import InputError
from ._tensor import DLPACK_CPU, Tensor

#: DLPack's device types that the host can read: its own, and pinned for CUDA or for ROCm.
_HOST_DEVICES = (DLPACK_CPU, 3, 11)
#: Plain and managed.
_CUDA_DEVICES = (2, 13)
_CUDA_LEGACY_STREAM = 1
_DLPACK_VERSION = (1, 1)


def _is_instance(value: object, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in classes)


def is_torch_tensor(value: object) -> bool:
    return _is_instance(value, "torch", "Tensor")


def is_numpy_scalar(value: object) -> bool:
    return _is_instance(value, "numpy", "generic") and not isinstance(value, (str, bytes))


def is_tensor(value: object) -> bool:
    """Whether it has a dtype of its own, as a Python number has not."""
    is_exporter = hasattr(value, "__dlpack__") and not isinstance(value, type)
    return is_exporter or is_numpy_scalar(value)


def is_number(value: object) -> bool:
    return isinstance(value, (int, float, complex)) and not is_numpy_scalar(value)


def view_identity(tensor: Any) -> object:
    """Equal for two live tensors only if they are the same view of the same memory."""
    if is_torch_tensor(tensor) and not tensor.is_meta and str(tensor.layout) == "torch.strided":
        # A state_dict has an object of its own for each name of a tied weight.
        if not (tensor.is_conj() or tensor.is_neg() or tensor.is_quantized):
            return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
    return id(tensor)


def borrow(value: Any) -> _native.Tensor:
    """Keeps the memory alive. Its values must not change while a call reads them."""
    if isinstance(value, Tensor):
        return value._native
    if is_torch_tensor(value):
        return _borrow_torch(value)
    if _is_instance(value, "numpy", "ndarray", "generic"):
        return _borrow_numpy(value)
    if _is_instance(value, "jax", "Array"):
        return _borrow_jax(value)
    if is_tensor(value):
        return _native.borrow_array(_capsule(value))
    if (numbers := tensor_of_numbers(value)) is not None:
        return numbers
    raise TypeError(f"expected a tensor, which has __dlpack__, not {type(value).__name__}")


def _capsule(value: Any) -> object:
    device = value.__dlpack_device__()[0] if hasattr(value, "__dlpack_device__") else DLPACK_CPU
    options: dict[str, object] = {}
    if device in _CUDA_DEVICES:
        # The producer makes this stream, which our copies use, wait for its own work.
        options["stream"] = _CUDA_LEGACY_STREAM
    elif device not in _HOST_DEVICES:
        return value.__dlpack__(max_version=_DLPACK_VERSION, dl_device=(DLPACK_CPU, 0))
    try:
        return value.__dlpack__(max_version=_DLPACK_VERSION, **options)
    except TypeError:  # The protocol before 1.0 has no version.
        return value.__dlpack__(**options)


def _borrow_torch(tensor: Any) -> _native.Tensor:
    torch = sys.modules["torch"]
    if tensor.is_nested:
        raise TypeError("a nested tensor has no one shape (pass its unbind())")
    if torch.nn.parameter.is_lazy(tensor):
        raise InputError("a lazy module's parameter has no values before its first call")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise InputError(f"a {type(tensor).__name__} has no memory of its own to read")
    tensor = tensor.detach()
    dtype = str(tensor.dtype).removeprefix("torch.")
    if tensor.is_meta:
        return _native.tensor_without_data(dtype, tensor.shape, tensor.stride())
    if tensor.is_quantized:
        tensor, dtype = tensor.dequantize(), "float32"
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    last = tensor.storage_offset() + sum(
        (extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride())
    )
    if tensor.numel() and tensor.untyped_storage().nbytes() < (last + 1) * tensor.element_size():
        raise InputError("its storage was freed or shrunk, as FSDP does between uses")
    if tensor.is_cuda and torch.version.hip is None:
        with torch.cuda.device(tensor.device):
            return _native.borrow_array(_capsule(tensor.resolve_conj().resolve_neg()))
    tensor = tensor.cpu()
    # These views only set a bit, which DLPack cannot carry. The library applies it as it reads.
    is_conjugated, is_negated = tensor.is_conj(), tensor.is_neg()
    if is_conjugated:
        tensor = tensor.conj()
    if is_negated:
        tensor = torch._neg_view(tensor)
    if dtype.startswith("float8"):  # PyTorch 2.8 and older do not export them.
        return _native.borrow_array(_capsule(tensor.view(torch.uint8)), dtype)
    return _native.borrow_array(
        _capsule(tensor), is_conjugated=is_conjugated, is_negated=is_negated
    )


def _borrow_numpy(array: Any) -> _native.Tensor:
    numpy = sys.modules["numpy"]
    if _is_instance(array, "numpy.ma", "MaskedArray") and numpy.ma.is_masked(array):
        raise InputError("a masked array's mask would be lost (pass its filled() or its data)")
    array = numpy.asarray(array)
    dtype = array.dtype
    is_extension = dtype.type.__module__.startswith("ml_dtypes")
    if not is_extension and (dtype.kind not in "biufc" or dtype.char in "gG"):
        raise InputError(f"NumPy's dtype {dtype} is not supported")
    if any(stride % dtype.itemsize for stride in array.strides):
        array = array.copy()  # A field of packed records: strides must count whole elements.
    is_big_endian = dtype.byteorder == ">"
    if is_extension:
        array = array.view(f"u{dtype.itemsize}")
    elif is_big_endian:
        array = array.view(dtype.newbyteorder())
    # Not its capsule: before 2.1, NumPy lends a read-only array only by the buffer protocol.
    return _native.borrow_array(array, dtype.name if is_extension else None, is_big_endian)


def _borrow_jax(array: Any) -> _native.Tensor:
    devices = array.devices()
    if len(devices) == 1 and next(iter(devices)).platform == "gpu":
        return _native.borrow_array(_capsule(array))
    # A view on the CPU, for every dtype; a sharded array is gathered.
    return _borrow_numpy(array)


def tensor_of_numbers(value: object) -> _native.Tensor | None:
    """A Python number, or rectangular lists of them. `None` for anything else."""
    shape: list[int] = []
    level: list[Any] = [value]
    while level and all(isinstance(item, (list, tuple)) for item in level):
        if len({len(item) for item in level}) > 1 or len(shape) > 64:
            return None
        shape.append(len(level[0]))
        level = [each for item in level for each in item]
    if not all(isinstance(item, (int, float, complex)) for item in level):
        return None
    if any(isinstance(item, complex) for item in level):
        dtype, code = "complex128", "d"
        level = [part for item in level for part in (item.real, item.imag)]
    elif not level or any(isinstance(item, float) for item in level):
        dtype, code = "float64", "d"
    elif all(isinstance(item, bool) for item in level):
        dtype, code = "bool", "?"
    else:
        dtype, code = ("int64", "q") if max(level) < 2**63 else ("uint64", "Q")
    try:
        return _native.tensor_of_numbers(dtype, shape, struct.pack(f"<{len(level)}{code}", *level))
    except struct.error:
        raise InputError("an integer does not fit 64 bits") from None
