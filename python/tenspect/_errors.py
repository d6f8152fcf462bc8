"""The exceptions, each of which is also the built-in one that a caller would expect."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._commands import Report


class Error(Exception):
    """Whatever makes the command exit with 2."""

    __module__ = "tenspect"
    #: What the command still had to say, if it carried on past the error.
    report: Report | None = None


class InputError(Error, ValueError):
    """A damaged or unsupported input, or options that make no sense."""

    __module__ = "tenspect"


class NotFoundError(Error, FileNotFoundError):
    """No such file, or no such tensor in it."""

    __module__ = "tenspect"


class SystemFailure(Error, OSError):
    """The operating system, a server or a device refused."""

    __module__ = "tenspect"
