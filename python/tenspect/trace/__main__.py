"""Runs a script as Python does, and then reports its hidden copies on standard error."""

from __future__ import annotations

import argparse
import atexit
import builtins
import importlib.machinery
import importlib.util
import json
import os
import runpy
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import Trace


class _AfterImport:
    """A finder that acts once a module has run. The script must be the one to import PyTorch, as it
    may first set OMP_NUM_THREADS or `sys.path`.
    """

    def __init__(self, name: str, action: Callable[[], object]) -> None:
        self._name, self._action, self._is_searching = name, action, False

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            run = loader.exec_module

            def run_and_act(module: ModuleType) -> None:
                del loader.exec_module
                run(module)
                sys.meta_path.remove(self)
                self._action()

            loader.exec_module = run_and_act
        return spec


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tenspect.trace",
        usage="%(prog)s [--json FILE] (SCRIPT | -m MODULE) [ARG...]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("--json", metavar="FILE", help="also write the report there, as JSON")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script to run")
    if not options.is_module and not os.path.isfile(options.command[0]):
        parser.error(f"{options.command[0]}: no such file")
    if options.json:
        # The script may change its folder.
        options.json = os.path.abspath(options.json)
        if options.json.endswith(".py") or not os.access(os.path.dirname(options.json), os.W_OK):
            parser.error(f"{options.json}: cannot write the report there")
    return options


def _run_script(path: str) -> None:
    """Unlike `runpy.run_path`, it leaves `sys.argv[0]` as typed and the script as `__main__`."""
    path = os.path.join(os.getcwd(), path)
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def _start(trace: Trace) -> None:
    if threading.current_thread() is not threading.main_thread():
        trace._notes.add("the main thread, as another one was the first to import PyTorch")
    trace.__enter__()


def _report(trace: Trace, json_path: str | None, process: int) -> None:
    if os.getpid() != process:
        return
    trace.__exit__()
    print(trace if "torch" in sys.modules else "PyTorch was never imported.", file=sys.stderr)
    if json_path:
        with open(json_path, "w", encoding="utf-8") as file:
            json.dump(trace.json, file, indent=2)


def main() -> None:
    options = _parse_arguments()
    sys.argv[:] = options.command
    trace = Trace()
    if "torch" in sys.modules:
        _start(trace)
    else:
        sys.meta_path.insert(0, _AfterImport("torch", lambda: _start(trace)))
    # It runs last, after the script's threads and its own handlers.
    atexit.register(_report, trace, options.json, os.getpid())
    try:
        if options.is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            _run_script(sys.argv[0])
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


if __name__ == "__main__":
    main()
