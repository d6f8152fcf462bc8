"""Opening a file, a folder or a URL as a mapping."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._keywords import flag_words, path_text, rewording_errors
from ._tensor import Tensor


class File(Mapping[str, Tensor]):
    """Tensors by name, in the order saved. It keeps no file open, so it needs no closing."""

    __module__ = "tenspect"

    def __init__(self, native: _native.File, remarks: Mapping[str, Any]) -> None:
        self._native = native
        self.path: str = native.path
        #: What was not read, and how the rest was, as in the commands' JSON.
        self.skipped: list[dict[str, Any]] = remarks["skipped"]
        self.notes: list[str] = remarks["notes"]

    @functools.cached_property
    def _tensors(self) -> dict[str, Tensor]:
        return {name: Tensor(tensor) for name, tensor in self._native.tensors().items()}

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file holds besides tensors. Nested keys are joined with "."."""
        return self._native.metadata()

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __enter__(self) -> File:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<tenspect.File {self.path!r} of {len(self)} tensors>"


def open(path: str | os.PathLike[str], **flags: Any) -> File:
    """Reads the headers of a file, a folder or a URL, which may end in `::NAME` or `::GLOB`.

    It takes the flags that say how to read an operand, such as `dequantize`, `recursive`, `raw`,
    `only` and `exclude`. Nothing in a file is ever executed.
    """
    with rewording_errors("open"):
        native, remarks = _native.open(flag_words("open", flags), [path_text(path)])
    return File(native, json.loads(remarks))
