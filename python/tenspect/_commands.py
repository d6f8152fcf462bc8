"""The tool's commands as functions."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _native
from ._borrow import is_tensor, tensor_of_numbers
from ._keywords import FLAGS, flag_words, keywords_help, path_text, reworded, rewording_errors
from ._operands import Numbers, Operand, in_memory, is_path

_EXIT_BAD_INPUT = 2


class Report:
    """A command's answer. It is true if `ok`, and prints as its text and notes."""

    __module__ = "tenspect"

    def __init__(self, text: str, json_text: str, ok: bool, notes: Sequence[str] = ()) -> None:
        #: What the command prints.
        self.text = text
        #: Whether it would exit with 0.
        self.ok = ok
        self._json_text = json_text
        self._notes = notes

    @functools.cached_property
    def json(self) -> dict[str, Any]:
        """What it prints under `--json`."""
        document: dict[str, Any] = json.loads(self._json_text)
        return document

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return (self.text + "".join(f"note: {note}\n" for note in self._notes)).removesuffix("\n")

    # So that a prompt, a notebook and a failed `assert` all show the report.
    __repr__ = __str__


def _run(
    command: str,
    operands: Mapping[str, Any],
    flags: Mapping[str, Any],
    numbers: Numbers = Numbers.PLAIN,
) -> Report:
    """`operands` are keyed by what the report calls those that are not paths."""
    stand_ins: dict[str, _native.File] = {}

    def path_of(name: str, operand: Any) -> str:
        if is_path(operand):
            return path_text(operand)
        label = f"<{name}>"
        stand_ins[label] = in_memory(operand, label, numbers)
        return label

    flags = dict(flags)
    for keyword, flag in FLAGS[command].items():
        if flag.value_name == "OPERAND" and flags.get(keyword) is not None:
            flags[keyword] = path_of(keyword, flags[keyword])
    words = flag_words(command, flags)
    paths = [path_of(name, operand) for name, operand in operands.items()]
    with rewording_errors(command):
        code, text, json_text, notes, errors, details = _native.run(
            command, words, paths, stand_ins
        )
        report = Report(text, json_text, code == 0, [reworded(command, note) for note in notes])
        if code == _EXIT_BAD_INPUT:
            error = errors[0]
            error.args = ("\n".join([*map(str, errors), details]).rstrip(),)
            error.report = report
            raise error
    return report


def _numbered(operands: Sequence[Any], noun: str = "operand") -> dict[str, Any]:
    if len(operands) == 1:
        return {noun: operands[0]}
    return {f"{noun} {place}": operand for place, operand in enumerate(operands)}


def _spread(operands: Sequence[Any]) -> dict[str, Any]:
    """One list, of paths for instance, is all the operands."""
    if len(operands) == 1 and isinstance(operands[0], list) and not tensor_of_numbers(operands[0]):
        operands = operands[0]
    return _numbered(operands)


def inspect(*operands: Operand, **flags: Any) -> Report:
    """Shows what the operands hold: tensors, layouts, statistics and values."""
    return _run("inspect", _spread(operands), flags)


def check(*operands: Operand, **flags: Any) -> Report:
    """Checks tensors against rules, as in `assert check(x, finite=True, shape="B,768")`."""
    return _run("check", _spread(operands), flags)


def diff(expected: Operand, actual: Operand, **flags: Any) -> Report:
    """Compares two sets of tensors, and says why they differ."""
    return _run("diff", {"expected": expected, "actual": actual}, flags)


def convert(*operands: Operand, **flags: Any) -> Report:
    """Writes tensors to `output` in another format, dtype or naming."""
    return _run("convert", _spread(operands), flags, Numbers.TENSORS)


def reshape_plan(operand: Operand | None = None, **flags: Any) -> Report:
    """Says which ops copy or refuse a view, and why. A tensor gives its own strides."""
    return _run("reshape-plan", {} if operand is None else {"operand": operand}, flags)


def stack(*items: Operand | Iterable[Operand], **flags: Any) -> Report:
    """Stacks items into batches, which go to `output`.

    The items are the arguments, or those of one iterable. A pair is `(input, target)`.
    """
    if len(items) == 1 and isinstance(only := items[0], Iterable):
        if not (is_path(only) or is_tensor(only) or isinstance(only, Mapping)):
            items = tuple(only)
    named = [
        dict(zip(("input", "target"), item)) if type(item) is tuple and len(item) == 2 else item
        for item in items
    ]
    return _run("stack", _numbered(named, "item"), flags, Numbers.TENSORS)


def collect(*parts: str | os.PathLike[str] | list[Any]) -> Report:
    """Gives a whole run's answer, from the JSON files of its parts."""
    paths = _spread(parts)
    if not all(map(is_path, paths.values())):
        raise TypeError("collect takes the paths of the parts' JSON")
    return _run("collect", paths, {})


for _function in (inspect, check, diff, convert, reshape_plan, stack):
    _keywords = keywords_help(_function.__name__.replace("_", "-"))
    _function.__doc__ = f"{_function.__doc__}\n\n    Keywords:{_keywords}"
