"""The hidden copies and refused views of a running PyTorch program."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

from .. import _native

if TYPE_CHECKING:
    from ._watcher import Watcher


class Trace:
    """What `trace` has seen so far. `print` it, or read `json`."""

    def __init__(self) -> None:
        self._native = _native.Trace()
        self._notes: set[str] = set()
        self._watcher: Watcher | None = None

    def __enter__(self) -> Trace:
        if self._watcher is not None:
            raise RuntimeError("this trace is already running")
        # These import PyTorch.
        from ._call_log import CallLog
        from ._watcher import Watcher

        self._watcher = Watcher(CallLog(self._native, self._notes))
        self._watcher.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.__exit__(*exception)
            watcher.log.close()

    def _report(self) -> tuple[str, str]:
        if self._watcher is not None:
            self._watcher.log.flush()
        return self._native.report(sorted(self._notes), os.path.join(os.getcwd(), ""))

    def __str__(self) -> str:
        return self._report()[0].rstrip("\n")

    __repr__ = __str__

    @property
    def json(self) -> dict[str, Any]:
        """`copies` lists them as `reshape-plan --json` does, and `sites` folds them by line."""
        report: dict[str, Any] = json.loads(self._report()[1])
        return report

    @property
    def ok(self) -> bool:
        """False if a view was refused."""
        return bool(self.json["ok"])


def trace() -> Trace:
    """Watches the PyTorch ops of a `with` block, and of the threads that it starts.

    It changes no result or layout, and keeps no tensor alive.
    """
    return Trace()
