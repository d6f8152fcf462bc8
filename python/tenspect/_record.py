"""Saves what each part of a PyTorch model gives."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from . import _native
from ._borrow import borrow, is_tensor, is_torch_tensor


@contextlib.contextmanager
def record(
    model: Any,
    path: str | os.PathLike[str],
    *,
    only: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
) -> Iterator[None]:
    """Saves each submodule's output in a `with` block, in the order run, for `diff(table=True)`.

    Values go to the disk as each module returns. The file appears when the block ends, and not at
    all if it raises. `only` and `exclude` are globs on the names.
    """
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not {type(model).__name__}")
    recording = _native.Recording(os.fsdecode(path), _globs(only), _globs(exclude))
    modules = dict(model.named_modules())
    # The model has no name of its own, and must not take a submodule's.
    model_name = "output"
    while model_name in modules:
        model_name = f"_{model_name}"
    uses: Counter[str] = Counter()
    lock = threading.Lock()

    def save_output(module_name: str, _module: object, _inputs: object, output: object) -> None:
        with lock:
            for name, value in _tensors_of_output(module_name, output):
                uses[name] += 1
                numbered = name if uses[name] == 1 else f"{name}#{uses[name]}"
                recording.add(numbered, borrow(_storable(value)))

    # A compiler must leave the hook out of its graph, and run it.
    hook = torch.compiler.disable(save_output) if "torch._dynamo" in sys.modules else save_output
    try:
        with contextlib.ExitStack() as hooks:
            scripted = []
            for name, module in modules.items():
                if isinstance(module, torch.jit.ScriptModule):
                    scripted.append(name or model_name)
                else:
                    named_hook = functools.partial(hook, name or model_name)
                    hooks.enter_context(module.register_forward_hook(named_hook))
            if scripted:
                warnings.warn(
                    f"TorchScript runs no hooks, so these are not recorded: {', '.join(scripted)}",
                    stacklevel=3,
                )
            yield
        with lock:
            recording.commit()
    finally:
        with lock:
            recording.close()


def _globs(globs: str | Iterable[str]) -> list[str]:
    return [globs] if isinstance(globs, str) else list(globs)


def _tensors_of_output(name: str, output: object) -> Iterator[tuple[str, Any]]:
    """A tuple's first item has the module's name, so `(y, weights)` pairs with a port's `y`."""
    if isinstance(output, (tuple, list)):
        for index, item in enumerate(output):
            yield from _tensors_in(f"{name}.{index}" if index else name, item, (id(output),))
    else:
        yield from _tensors_in(name, output, ())


def _tensors_in(name: str, value: Any, around: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    if is_tensor(value):
        yield name, value
    elif id(value) not in around:
        for key, part in _parts_of(value):
            yield from _tensors_in(f"{name}.{key}", part, (*around, id(value)))


def _parts_of(value: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, (tuple, list, deque)):
        return enumerate(value)
    if callable(value) or isinstance(value, ModuleType):
        return ()  # A layer's weights are no output.
    # A cache, a dataclass or a distribution.
    keys = [*getattr(value, "__dict__", ()), *getattr(value, "__dataclass_fields__", ())]
    return {key: getattr(value, key, None) for key in keys if not key.startswith("_")}.items()


def _storable(value: Any) -> Any:
    if not is_torch_tensor(value):
        return value
    torch = sys.modules["torch"]
    value = value.detach()
    if value.is_nested:
        value = value.to_padded_tensor(0.0)
    # Safetensors has only one complex dtype.
    if value.dtype == torch.complex32:
        return value.to(torch.complex64)
    return torch.view_as_real(value.resolve_conj()) if value.dtype == torch.complex128 else value
