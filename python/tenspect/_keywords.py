"""Keywords as the words of a command line. The flags themselves are defined in src/cli."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Set, ValuesView
from typing import Any, NamedTuple

from . import _native
from ._errors import Error, InputError


class Flag(NamedTuple):
    name: str
    #: Empty for a switch.
    value_name: str
    help: str
    is_repeatable: bool


def _keyword_of(flag_name: str) -> str:
    return flag_name.removeprefix("--").replace("-", "_")


#: By command, then by keyword. A report always has its JSON, so that flag is left out.
FLAGS = {
    command: {_keyword_of(flag[0]): Flag(*flag) for flag in flags if flag[0] != "--json"}
    for command, flags in _native.flags().items()
}


def flag_words(command: str, keywords: Mapping[str, object]) -> list[str]:
    """`None` leaves a flag out, and so does `False` for a switch."""
    words = []
    for keyword, value in keywords.items():
        flag = FLAGS[command].get(keyword)
        if flag is None:
            raise TypeError(_unknown_keyword(command, keyword))
        if value is None:
            continue
        if flag.value_name:
            words += [f"{flag.name}={text}" for text in flag_values(keyword, flag, value)]
        elif value not in (True, False):
            raise TypeError(f"{keyword} takes True or False, not {value!r}")
        elif value:
            words.append(flag.name)
    return words


def _unknown_keyword(command: str, keyword: str) -> str:
    import difflib  # Only here, to keep the import of the package quick.

    meant = difflib.get_close_matches(keyword, FLAGS[command], n=1)
    advice = f"did you mean {meant[0]}?" if meant else "it takes " + ", ".join(FLAGS[command])
    return f"{_keyword_of(command)}() has no keyword {keyword} ({advice})"


def flag_values(keyword: str, flag: Flag, value: object) -> list[str]:
    if keyword == "slice" and not isinstance(value, str):
        return [index_text(value)]
    if isinstance(value, bool) and "VALUE" not in flag.value_name:
        raise TypeError(f"{keyword} takes a {flag.value_name}, not {value}")
    if isinstance(value, Mapping) and flag.is_repeatable:
        # The values of `let` are Python expressions, in which a sequence needs its brackets.
        spell = _expression if keyword == "let" else value_text
        return [f"{name}={spell(each)}" for name, each in value.items()]
    if isinstance(value, (list, tuple, Set, ValuesView, Iterator)) and flag.is_repeatable:
        return [value_text(each) for each in value]
    if isinstance(value, Mapping) or (
        flag.value_name == "FILE" and isinstance(value, (list, tuple))
    ):
        raise TypeError(f"{keyword} takes a {flag.value_name}, not a {type(value).__name__}")
    return [value_text(value)]


def _expression(value: object) -> str:
    if isinstance(value, tuple):
        return str(tuple(value))  # Not "torch.Size(...)".
    return str(value)


def value_text(value: object) -> str:
    """A path, a number, a dtype of any framework, or a sequence such as a shape."""
    if isinstance(value, (str, bytes, os.PathLike)):
        return path_text(value)
    if isinstance(value, (list, tuple)):
        parts = ("*" if each is None else value_text(each) for each in value)
        return ",".join(parts) or "[]"
    if value is ...:
        return "..."
    if isinstance(value, type):
        return value.__name__
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        return str(value.item())
    if hasattr(value, "__dlpack__"):
        raise TypeError("this keyword takes text or numbers, not a tensor")
    return str(value)


def path_text(path: str | bytes | os.PathLike[Any]) -> str:
    text = os.fsdecode(path)
    if "\0" in text:
        raise InputError(f"{text!r} has a null character")
    return text


def index_text(index: object) -> str:
    """NumPy's basic indexing, as it would be typed."""
    if isinstance(index, tuple):
        return ", ".join(map(index_text, index)) or "..."
    if isinstance(index, slice):
        bounds = (index.start, index.stop, index.step)
        return ":".join("" if bound is None else index_text(bound) for bound in bounds)
    if index is None or index is ...:
        return "None" if index is None else "..."
    if isinstance(index, bool) or not hasattr(index, "__index__"):
        raise TypeError(f"an index takes integers, slices, None and ..., not {index!r}")
    return str(index.__index__())


def reworded(command: str, message: str) -> str:
    """With keywords in place of the flags that a message about usage names."""

    def reword(match: re.Match[str]) -> str:
        keyword = "output" if match[1] == "-o" else _keyword_of(match[1])
        if keyword not in FLAGS[command]:
            return match[0]
        return f"{keyword}=" if match[2] else keyword

    # The second group is the space before a placeholder, as in "--to SHAPE".
    return re.sub(r"(?<![^\s(])(--[a-z][-a-z]*|-o\b)( (?=[A-Z]+\b))?", reword, message)


@contextlib.contextmanager
def rewording_errors(command: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.args = (reworded(command, str(error)),)
        raise


def keywords_help(command: str) -> str:
    return "".join(
        f"\n    {keyword}={flag.value_name or True}: {reworded(command, flag.help)}"
        for keyword, flag in FLAGS[command].items()
    )
