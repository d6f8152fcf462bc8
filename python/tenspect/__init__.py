"""Inspect, compare, check, stack and convert tensors, in files or alive in this process."""

from ._commands import Report, check, collect, convert, diff, inspect, reshape_plan, stack
from ._errors import Error, InputError, NotFoundError, SystemFailure
from ._file import File, open
from ._native import version as __version__
from ._operands import Operand, save
from ._record import record
from ._tensor import Tensor
from ._testing import assert_close
from .trace import Trace, trace

__all__ = [
    "Error",
    "File",
    "InputError",
    "NotFoundError",
    "Operand",
    "Report",
    "SystemFailure",
    "Tensor",
    "Trace",
    "__version__",
    "assert_close",
    "check",
    "collect",
    "convert",
    "diff",
    "inspect",
    "open",
    "record",
    "reshape_plan",
    "save",
    "stack",
    "trace",
]
