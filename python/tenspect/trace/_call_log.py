"""Writes down a program's calls of PyTorch, for the library to explain. It holds no tensor."""

from __future__ import annotations

import functools
import itertools
import linecache
import numbers
import os
import threading
import weakref
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from .. import _native
from .._errors import Error
from .._native import CallOutcome

#: Distinct calls, or copies, after which the log is explained and begins anew. It is more than one
#: pass of a large model runs (80 layers of 60 ops), and takes about 10 MiB.
STRETCH = 10_000
#: Of a call's results, or of a list among its arguments. Beyond this the items are not followed.
MOST_ITEMS = 1024

_LIBRARIES = ("torch.", "einops.", "tenspect.")
_LITERALS = {int, bool, float, str, type(None), type(...), torch.dtype, torch.memory_format}
_PLAIN_DISPATCH = torch.Tensor.__torch_dispatch__

_Layout = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]


class _Op(NamedTuple):
    name: str
    #: Python with `{first}`, `{rest}` or `{all}` for the arguments.
    template: str
    may_copy: bool


class _Site(NamedTuple):
    file: str
    line: int
    written: str
    #: Held so that its `id` stays its own.
    code: CodeType | None


_INPUT = _Op("input", "", False)
_NOWHERE = _Site("", 0, "", None)


class _Call:
    __slots__ = ("arguments", "inputs", "number", "op", "outcome", "results", "site")
    _numbers = itertools.count()

    def __init__(
        self,
        op: _Op,
        site: _Site,
        arguments: tuple[Any, ...],
        inputs: list[_Seen],
        layouts: tuple[_Layout, ...],
        outcome: CallOutcome,
    ) -> None:
        self.number, self.op, self.site, self.outcome = next(self._numbers), op, site, outcome
        self.arguments, self.inputs = arguments, inputs
        self.results = [_Seen(self, layout) for layout in layouts]

    def forget(self) -> None:
        """Its results keep only its name and place. With no cycle, it goes even if `gc` is off."""
        for seen in self.results:
            seen.call = _Call(self.op, self.site, (), [], (), CallOutcome.Computed)


class _Seen:
    """Stands for a tensor."""

    __slots__ = ("call", "layout")

    def __init__(self, call: _Call, layout: _Layout) -> None:
        self.call, self.layout = call, layout


@functools.lru_cache(maxsize=4096)
def _op_of(function: Any) -> _Op:
    name = function.__name__
    if name == "__get__":
        owner = function.__self__
        name = getattr(owner, "fget", owner).__name__
        return _Op(name, "{first}." + name, False)
    if getattr(function, "__qualname__", "").partition(".")[0].endswith(("Tensor", "TensorBase")):
        path, template = f"torch.Tensor.{name}", "{first}." + name + "({rest})"
    else:
        if hasattr(function, "_schema") or hasattr(function, "overloads"):
            path = f"torch.ops.{function}"
        elif getattr(torch.nn.functional, name, None) is function:
            path = f"torch.nn.functional.{name}"
        else:
            path = f"torch.{name}"
        template = path + "({all})"
    return _Op(name.partition(".")[0].strip("_"), template, _native.is_layout_function(path))


def _einops_call(frame: FrameType) -> tuple[_Op, tuple[Any, ...], dict[str, Any]] | None:
    """The `rearrange` or `repeat` that `frame` runs. It is explained whole, in its axes' names."""
    if frame.f_code.co_name == "reduce":
        names = frame.f_locals
        op, tensor = names.get("reduction"), names.get("tensor")
        pattern, lengths = names.get("pattern"), names.get("axes_lengths", {})
    elif frame.f_code.co_name == "forward":
        layer, tensor = frame.f_locals["self"], frame.f_locals.get("input")
        op = None if hasattr(layer, "reduction") else "rearrange"
        pattern, lengths = getattr(layer, "pattern", None), getattr(layer, "axes_lengths", None)
    else:
        return None
    if op in ("rearrange", "repeat") and isinstance(tensor, torch.Tensor) and lengths is not None:
        return _Op(op, f"einops.{op}({{all}})", True), (tensor, pattern), lengths
    return None


def _site_of(frame: FrameType) -> _Site:
    code, written = frame.f_code, b""
    if hasattr(code, "co_positions"):  # Since Python 3.11. An instruction takes two bytes.
        first, last, start, end = next(
            itertools.islice(code.co_positions(), frame.f_lasti // 2, None)
        )
        lines = linecache.getlines(code.co_filename, frame.f_globals)
        if first and last and end is not None and last <= len(lines):
            # Columns count bytes.
            parts = [line.encode(errors="replace") for line in lines[first - 1 : last]]
            written = b"".join([*parts[:-1], parts[-1][:end]])[start:]
    return _Site(code.co_filename, frame.f_lineno or 0, written.decode(errors="replace"), code)


def _spelled(value: Any, inputs: list[_Seen]) -> str:
    """Python for what `CallLog._frozen` gave."""
    if isinstance(value, _Seen):
        return f"t{inputs.index(value)}"
    if isinstance(value, float):
        return f"float('{value}')"
    if not isinstance(value, tuple):
        return "..." if value is ... else ascii(value)
    kind, *items = value
    words = "".join(_spelled(item, inputs) + ", " for item in items)
    if isinstance(kind, str):
        return f"{kind}={words[:-2]}"
    return {list: "[{}]", tuple: "({})", slice: "slice({})", object: "unknown"}[kind].format(words)


def _code_of(call: _Call) -> str:
    first, *rest = [_spelled(argument, call.inputs) for argument in call.arguments] or [""]
    return call.op.template.format(first=first, rest=", ".join(rest), all=", ".join([first, *rest]))


class CallLog:
    """Equal calls on equal inputs are one entry, so a loop costs little after its first round.

    A tensor is known by its `id`, its layout and a weak reference to its storage. One to the tensor
    itself would make `torch.utils.swap_tensors` fail.
    """

    def __init__(self, trace: _native.Trace, notes: set[str]) -> None:
        self._trace, self._notes = trace, notes
        self._lock = threading.RLock()
        self._calls: dict[object, _Call] = {}
        self._earlier_calls: list[_Call] = []
        self._suspects: list[_Call] = []
        self._sites: dict[tuple[int, int], _Site] = {}
        self._tensors: dict[int, tuple[weakref.ref[Any], _Seen]] = {}
        self._result_count = 0
        self.is_open = True
        _logs.add(self)

    def add(
        self,
        frame: FrameType,
        function: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        results: list[torch.Tensor] | None,
    ) -> None:
        """`results` is None if the call raised. What fails here never reaches the program."""
        # Neither a subclass nor another mode may see the questions that we ask of a tensor.
        with self._lock, torch._C.DisableTorchFunction():
            user, pattern_call = frame, None
            while user.f_back and (
                (module := f"{user.f_globals.get('__name__')}.").startswith(_LIBRARIES)
            ):
                if pattern_call is None and module.startswith("einops."):
                    pattern_call = _einops_call(user)
                user = user.f_back
            op = _INPUT
            try:
                op, args, kwargs = pattern_call or (_op_of(function), args, kwargs)
                if op.name == "to" and "memory_format" in kwargs:
                    op = op._replace(may_copy=True)
                if results is not None or op.may_copy:
                    self._add(user, op, args, kwargs, results)
            except Exception:
                # A tensor has no strides or storage to read: it is sparse, say, or inside `vmap`.
                if op.may_copy and len(self._notes) < MOST_ITEMS:
                    self._notes.add(
                        f"{op.name} at {user.f_code.co_filename}:{user.f_lineno}, "
                        "whose tensor shows no strides or no storage"
                    )
            if max(self._result_count, len(self._suspects)) >= STRETCH:
                self._begin_stretch()

    def _add(
        self,
        frame: FrameType,
        op: _Op,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        results: list[torch.Tensor] | None,
    ) -> None:
        first: Any = args[0] if args else None
        if not isinstance(first, torch.Tensor):
            first = next((x for x in (*args, *kwargs.values()) if torch.is_tensor(x)), None)
        layouts = tuple([_layout_of(tensor) for tensor in results or ()])
        storages = [tensor.untyped_storage() for tensor in results or ()]
        inputs: list[_Seen] = []
        arguments: list[Any] = []
        if results and results[0] is first:
            # In place, or with nothing to do. Only such as `t_()` change the layout.
            before = self._known(first)
            if before is None or before.layout == layouts[0]:
                return
            inputs, arguments, args = [before], [before], args[1:]
        arguments += [self._frozen(value, inputs) for value in args]
        for keyword, value in kwargs.items():
            arguments.append((keyword, self._frozen(value, inputs)))

        outcome = CallOutcome.Computed
        if results is None:
            outcome = CallOutcome.Raised
        elif first is not None:
            if storages[0] is first.untyped_storage():
                outcome = CallOutcome.Viewed
            elif op.may_copy and (first.dtype, first.device) == (layouts[0][2], results[0].device):
                outcome = CallOutcome.Copied

        place = id(frame.f_code), frame.f_lasti
        site = self._sites.get(place) or self._sites.setdefault(place, _site_of(frame))
        key = op, place, tuple(arguments), layouts, outcome
        call = self._calls.get(key) or self._new(
            key, _Call(op, site, key[2], inputs, layouts, outcome)
        )
        for tensor, storage, seen in zip(results or (), storages, call.results):
            self._tensors[id(tensor)] = weakref.ref(storage), seen
        if outcome is CallOutcome.Copied or outcome is CallOutcome.Raised:
            self._suspects.append(call)

    def _new(self, key: object, call: _Call) -> _Call:
        self._calls[key] = call
        self._result_count += len(call.results)
        return call

    def _known(self, tensor: Any) -> _Seen | None:
        entry = self._tensors.get(id(tensor))
        return entry[1] if entry and entry[0]() is tensor.untyped_storage() else None

    def _frozen(self, value: Any, inputs: list[_Seen]) -> Any:
        """`value` as something hashable that holds no tensor. Adds its tensors to `inputs`."""
        kind = type(value)
        if kind in _LITERALS:
            return value
        if isinstance(value, torch.Tensor):
            layout = _layout_of(value)
            if inputs and layout == ((), (), torch.int64) and value.is_cpu:
                return int(value)  # It may be an extent or an index.
            seen = self._known(value)
            if seen is None or seen.layout != layout:
                call = self._calls.get(layout) or self._new(
                    layout, _Call(_INPUT, _NOWHERE, (), [], (layout,), CallOutcome.Computed)
                )
                seen = call.results[0]
            inputs.append(seen)
            return seen
        if kind is slice:
            return slice, *[self._frozen(x, inputs) for x in (value.start, value.stop, value.step)]
        if isinstance(value, (tuple, list)) and len(value) <= MOST_ITEMS:
            items = [self._frozen(item, inputs) for item in value]
            return list if isinstance(value, list) else tuple, *items
        if isinstance(value, numbers.Real):
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        return str(value) if kind is torch.device else (object,)

    def flush(self) -> None:
        """Hands the copies so far to the library, with the calls that led to them."""
        with self._lock:
            suspects, self._suspects = self._suspects, []
            if not suspects:
                return
            results = {call: call.results for call in self._calls.values()}
            pending = list(results)
            while pending:
                for seen in pending.pop().inputs:
                    if seen.call not in results:
                        results[seen.call] = seen.call.results or [seen]
                        pending.append(seen.call)
            # A forgotten call has no inputs, and is older than any other.
            calls = sorted(results, key=lambda call: call.number if call.inputs else -1)
            call_positions = {call: position for position, call in enumerate(calls)}
            tensors = (seen for call in calls for seen in results[call])
            positions = {seen: position for position, seen in enumerate(tensors)}
            rows = [
                (
                    call.op.name,
                    _code_of(call),
                    call.site.written,
                    call.site.file,
                    call.site.line,
                    [positions[seen] for seen in call.inputs],
                    [_described(seen.layout) for seen in results[call]],
                    call.outcome,
                )
                for call in calls
            ]
            try:
                self._trace.add(rows, [call_positions[call] for call in suspects])
            except Error as error:
                self._notes.add(f"some copies, as {error}")

    def _begin_stretch(self) -> None:
        """The stretch that ends stays whole for one more, to explain the copies that follow it."""
        self.flush()
        for call in self._earlier_calls:
            call.forget()
        self._earlier_calls = list(self._calls.values())
        self._calls, self._sites, self._result_count = {}, {}, 0
        self._tensors = {
            key: entry for key, entry in self._tensors.items() if entry[0]() is not None
        }

    def close(self) -> None:
        with self._lock:
            self.is_open = False
            self.flush()
            for call in (*self._earlier_calls, *self._calls.values()):
                call.forget()
            self._calls, self._earlier_calls, self._sites, self._tensors = {}, [], {}, {}


def _layout_of(tensor: torch.Tensor) -> _Layout:
    if type(tensor).__torch_dispatch__ is not _PLAIN_DISPATCH or tensor.layout is not torch.strided:
        raise TypeError("its strides say nothing of its memory")
    return tensor.shape, tensor.stride(), tensor.dtype


def _described(layout: _Layout) -> tuple[tuple[int, ...], tuple[int, ...], str, int]:
    shape, strides, dtype = layout
    return shape, strides, str(dtype), dtype.itemsize


def _stop_all() -> None:
    for log in _logs:
        log.is_open = False
        log._lock = threading.RLock()


# Nobody reads the trace of a forked child, such as a loader's worker, and a thread that it lacks
# may hold a lock.
_logs: weakref.WeakSet[CallLog] = weakref.WeakSet()
os.register_at_fork(after_in_child=_stop_all)
