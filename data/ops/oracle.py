"""Runs code in PyTorch or NumPy, and records what tenspect must say of it."""

import ast
import math
import sys
from typing import Any

import einops
import einops.layers.torch
import inputs
import numpy as np
import torch
from torch.overrides import TorchFunctionMode

FILE_NAME = "<trial>"
MOST_VALUES = 24
COPYING_OPS = {"reshape", "reshape_as", "flatten", "ravel", "contiguous", "clone", "flip"}


def address(tensor: Any) -> int:
    if isinstance(tensor, torch.Tensor):
        return tensor.untyped_storage().data_ptr()
    while getattr(tensor, "base", None) is not None:
        tensor = tensor.base
    return id(tensor)


class CopyTracer(TorchFunctionMode):
    """Collects the lines at which a layout op copies."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func.__name__ in COPYING_OPS and address(result) != address(args[0]):
            frame: Any = sys._getframe()
            while frame.f_code.co_filename != FILE_NAME:
                frame = frame.f_back
            self.lines.add(frame.f_lineno)
        return result


def namespace() -> dict[str, Any]:
    modules = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "np": np, "math": math}
    return {**modules, "einops": einops, "T": inputs.T, "A": inputs.A}


def run(code: str, names: dict[str, Any]) -> Any:
    """The value of the last statement, if that is an expression."""
    tree = ast.parse(code)
    last = tree.body[-1]
    if not isinstance(last, ast.Expr):
        return exec(compile(tree, FILE_NAME, "exec"), names)
    tree.body.pop()
    exec(compile(tree, FILE_NAME, "exec"), names)
    return eval(compile(ast.Expression(last.value), FILE_NAME, "eval"), names)


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, (torch.Tensor, np.ndarray, np.generic)) else []


def describe(tensor: Any, first: Any, with_values: bool) -> dict[str, Any]:
    is_torch = isinstance(tensor, torch.Tensor)
    strides = tensor.stride() if is_torch else [n // tensor.itemsize for n in tensor.strides]
    dtype = str(tensor.dtype).removeprefix("torch.")
    facts: dict[str, Any] = {"shape": list(tensor.shape), "strides": list(strides), "dtype": dtype}
    if tensor is not first and tensor.ndim > 0 and is_torch == isinstance(first, torch.Tensor):
        facts["is_view"] = address(tensor) == address(first)
    if with_values and "complex" not in dtype:
        values = [float(value) for value in tensor.reshape(-1)[:MOST_VALUES].tolist()]
        if all(abs(value) < 1e9 for value in values):
            facts["values"] = [round(v) if v == round(v) else round(v, 5) for v in values]
    return facts


def record(code: str, with_values: bool = False) -> dict[str, Any]:
    """`is_view` says whether a result shares the first one's storage."""
    try:
        tensors = tensors_in(run(code, namespace()))
    except Exception as error:
        return {"code": code, "error": str(error).split("\n")[0][:100]}
    results = [describe(tensor, tensors[0], with_values) for tensor in tensors]
    return {"code": code, "results": results}


def record_program(code: str) -> dict[str, Any]:
    recorded = record(code)
    if "error" not in recorded:
        with CopyTracer() as tracer:
            run(code, namespace())
        recorded["copies"] = sorted(tracer.lines)
    return recorded
