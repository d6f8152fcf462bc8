"""Paths, tensors and nested mappings of them, as the operands of the library."""

from __future__ import annotations

import enum
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from . import _native
from ._borrow import borrow, is_tensor, tensor_of_numbers, view_identity
from ._errors import Error
from ._file import File, open
from ._keywords import FLAGS, flag_values, path_text


class SupportsDLPack(Protocol):
    @property
    def __dlpack__(self) -> Any: ...


Operand: TypeAlias = (
    str | os.PathLike[str] | SupportsDLPack | complex | Mapping[Any, Any] | Sequence[Any]
)


class Numbers(enum.Enum):
    """What Python's own numbers are among tensors, as the 3 in `{"w": w, "epoch": 3}`."""

    #: As in a checkpoint: not listed, but checked, and compared if both sides have them.
    PLAIN = enum.auto()
    TENSORS = enum.auto()


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Names join with ".", as in a file. Lists of numbers stay whole, and `None` is no leaf."""
    children: Any
    if isinstance(value, Mapping) and not isinstance(value, File):
        children = value.items()
    elif isinstance(value, (list, tuple)):
        if (numbers := tensor_of_numbers(value)) is not None:
            yield name, numbers
            return
        children = zip(value._fields, value) if hasattr(value, "_fields") else enumerate(value)
    else:
        if value is not None:
            yield name, value
        return
    for key, child in children:
        yield from _leaves(child, f"{name}.{key}" if name else str(key))


def in_memory(value: Any, label: str, numbers: Numbers) -> _native.File:
    """What `value` holds, as if it were a file at the path `label`."""
    if isinstance(value, File):
        return value._native
    file = _native.file_in_memory(label)
    if not isinstance(value, (Mapping, list, tuple)) or tensor_of_numbers(value) is not None:
        file.add_tensor(None, _borrow_leaf(value, label))
        return file
    leaves = list(_leaves(value, ""))
    has_tensors = any(is_tensor(leaf) for _, leaf in leaves)
    # Tied weights are borrowed once, so that they share a storage as they do in a checkpoint.
    borrowed: dict[object, _native.Tensor] = {}
    for name, leaf in leaves:
        if is_path(leaf) or isinstance(leaf, File):
            _add_file(file, name, leaf)
            continue
        tensor = _borrow_leaf(leaf, f"{label}: {name}")
        if is_tensor(leaf):
            file.add_tensor(name, borrowed.setdefault(view_identity(leaf), tensor))
        elif numbers is Numbers.TENSORS or not has_tensors:
            file.add_tensor(name, tensor)
        else:
            file.add_number(name, tensor)
    return file


def _borrow_leaf(leaf: Any, place: str) -> _native.Tensor:
    if isinstance(leaf, _native.Tensor):
        return leaf
    try:
        return borrow(leaf)
    except (TypeError, Error) as error:
        advice = " (pass its state_dict())" if hasattr(leaf, "state_dict") else ""
        error.args = (f"{place}: {error}{advice}",)
        raise


def _add_file(file: _native.File, name: str, source: Any) -> None:
    try:
        part = source if isinstance(source, File) else open(source, recursive=True)
    except Error as error:
        error.args = (f"{file.path}: {name} is text, so it was taken for a path: {error}",)
        raise
    is_picked = is_path(source) and any(path_text(source).endswith(f"::{own}") for own in part)
    is_one_tensor = len(part) == 1 and (is_picked or not part._native.has_names)
    file.add_file(name, part._native, is_one_tensor)


def save(
    path: str | os.PathLike[str],
    tensors: Operand,
    metadata: Mapping[str, str] | None = None,
    *,
    cast: object = None,
) -> None:
    """Writes tensors, in their order, in the format that the extension names.

    Any strides will do, and memory stays flat. The file appears whole or not at all. `cast` is
    as in `convert`.
    """
    entries = dict(metadata or {})
    if not all(isinstance(part, str) for entry in entries.items() for part in entry):
        raise TypeError("the keys and values of metadata are strings")
    if is_path(tensors):
        raise TypeError("save takes tensors; for a path, use convert")
    if not isinstance(tensors, Mapping) and (is_tensor(tensors) or tensor_of_numbers(tensors)):
        tensors = {"tensor": tensors}
    casts = [] if cast is None else flag_values("cast", FLAGS["convert"]["cast"], cast)
    _native.save(path_text(path), in_memory(tensors, "<tensors>", Numbers.TENSORS), entries, casts)
