"""Sees each call of PyTorch, and keeps the program from behaving otherwise for it."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import overrides

from ._call_log import MOST_ITEMS, CallLog

_has_torch_function = overrides.has_torch_function
_modes: Callable[[], list[Any]] = overrides._get_current_function_mode_stack


class Watcher(overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    """A dispatch mode would not do: under one, PyTorch's own ops take other paths."""

    def __init__(self, log: CallLog) -> None:
        super().__init__()
        self.log = log

    def __enter__(self) -> Watcher:
        _patches.acquire()
        overrides._push_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        # A mode that the program entered and never left may lie above this one.
        modes = _modes()
        _replace_modes([mode for mode in modes if mode is not self])
        _patches.release()

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # A compiler would make our bookkeeping part of its graph.
        if torch.compiler.is_compiling() or not self.log.is_open or torch._C._is_tracing():
            return function(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except RuntimeError:
            self.log.add(sys._getframe(1), function, args, kwargs, None)
            raise
        if isinstance(result, torch.Tensor):
            self.log.add(sys._getframe(1), function, args, kwargs, [result])
        elif isinstance(result, (tuple, list)) and len(result) <= MOST_ITEMS:
            if tensors := [item for item in result if isinstance(item, torch.Tensor)]:
                self.log.add(sys._getframe(1), function, args, kwargs, tensors)
        return result


def _replace_modes(modes: list[Any]) -> None:
    for _ in _modes():
        overrides._pop_mode()
    for mode in modes:
        overrides._push_mode(mode)


def _has_torch_function_unwatched(arguments: Any) -> bool:
    modes = _modes()
    _replace_modes([mode for mode in modes if not isinstance(mode, Watcher)])
    try:
        return bool(_has_torch_function(arguments))
    finally:
        _replace_modes(modes)


class _Overrides(ModuleType):
    """`torch.overrides`, while a program is watched.

    `nn.MultiheadAttention` and the transformer's encoder give up their fused kernels, whose results
    and layouts differ, if they find any mode. They alone are told of none: TorchScript and Dynamo
    know the function by its identity, so it cannot simply be replaced.
    """

    def __getattribute__(self, name: str) -> Any:
        if name == "has_torch_function":
            if sys._getframe(1).f_globals.get("__name__", "").startswith("torch.nn.modules."):
                return _has_torch_function_unwatched
        return super().__getattribute__(name)


def _passing_watchers(start: Callable[[threading.Thread], None]) -> Callable[..., None]:
    """`Thread.start`, for threads that inherit watchers. Modes belong to one thread."""

    def start_watched(thread: threading.Thread) -> None:
        if watchers := [mode for mode in _modes() if isinstance(mode, Watcher)]:
            run = thread.run

            def run_watched() -> None:
                del vars(thread)["run"]
                with contextlib.ExitStack() as stack:
                    for watcher in watchers:
                        stack.enter_context(watcher)
                    run()

            vars(thread)["run"] = run_watched
        start(thread)

    return start_watched


class _Patches:
    """In force while any thread has a watcher."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._start = threading.Thread.start

    def acquire(self) -> None:
        with self._lock:
            self._holders += 1
            if self._holders == 1:
                self._start = threading.Thread.start
                self._set(_Overrides, _passing_watchers(self._start))

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._set(ModuleType, self._start)

    @staticmethod
    def _set(overrides_class: type[ModuleType], start: Callable[..., None]) -> None:
        overrides.__class__ = overrides_class
        threading.Thread.start = start  # type: ignore[method-assign]


_patches = _Patches()
