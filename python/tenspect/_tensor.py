"""A tensor whose values are read when another library asks for them."""

from __future__ import annotations

import sys
from typing import Any

from . import _native
from ._keywords import index_text, value_text

DLPACK_CPU = 1


class Tensor:
    """A tensor of an opened file. Indexing and `astype` are lazy too.

    `torch.from_dlpack`, `jax.numpy.from_dlpack` and `numpy.asarray` read it into new row-major
    memory. Quantised and sub-byte floats then become float32, and sub-byte integers take a byte.
    """

    __module__ = "tenspect"
    __slots__ = ("_native",)

    def __init__(self, native: _native.Tensor) -> None:
        self._native = native

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, as the file stores it."""
        return tuple(self._native.strides)

    @property
    def dtype(self) -> str:
        """Such as "float32", "bfloat16" or "q4_k"."""
        return self._native.dtype

    @property
    def location(self) -> str:
        """Where the file says that it lived: "host" or "device"."""
        return self._native.location

    def astype(self, dtype: object) -> Tensor:
        """Rounds once, as `convert` does. Reading fails at a value that does not fit."""
        return Tensor(self._native.cast(value_text(dtype)))

    def __getitem__(self, index: object) -> Tensor:
        return Tensor(self._native.sliced(index_text(index)))

    # Without this, Python would iterate through `__getitem__`, and never find the end.
    __iter__ = None

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # The memory is the consumer's alone, which satisfies any value of `copy`.
        array = _native.read_array(self._native)
        return array.__dlpack__(max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU, 0

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        """NumPy has no bfloat16 or float8, so those become float32."""
        is_narrow = self.dtype.startswith(("bfloat", "float8"))
        wider = "float32" if is_narrow else "complex64" if self.dtype == "complex32" else None
        numpy = sys.modules["numpy"]
        array = _native.read_array(self._native.cast(wider) if wider else self._native)
        return numpy.asarray(memoryview(array), dtype=dtype)

    def __repr__(self) -> str:
        return f"<tenspect.Tensor {self.dtype} {list(self.shape)}>"
