"""How the module behaves in its process: imports, threads, signals and forks."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tenspect


def run_python(source):
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=120, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_no_framework_is_imported():
    source = """
import sys, tenspect
tenspect.save("a.npz", {"x": [1.5, 2]})
tenspect.assert_close("a.npz", tenspect.open("a.npz"))
assert tenspect.inspect("a.npz", stats=True)
print({"torch", "numpy", "jax", "ml_dtypes"} & sys.modules.keys())
"""
    assert run_python(source) == "set()"


def test_the_package_is_typed_and_has_the_tools_version(tool):
    assert Path(tenspect.__file__).resolve().with_name("py.typed").exists()
    assert tool("--version").stdout == f"tenspect {tenspect.__version__}\n"


@pytest.mark.parametrize(
    "call",
    [
        "tenspect.assert_close(endless, endless)",
        "tenspect.diff(endless, endless)",
        "tenspect.check(endless, finite=True)",
    ],
)
def test_another_thread_runs_during_a_call_and_ctrl_c_ends_it(call):
    source = f"""
import os, signal, threading, numpy, tenspect
signal.signal(signal.SIGINT, signal.default_int_handler)
# Its windows overlap, so it has 2**42 values, and no axis that merely repeats.
endless = numpy.lib.stride_tricks.sliding_window_view(numpy.ones(2**22, "f4"), 2**21)
try:
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    {call}
except KeyboardInterrupt:
    print(tenspect.diff(1, 1).ok)
"""
    assert run_python(source) == "True"


def test_calls_on_several_threads_keep_their_own_operands():
    def largest(value):
        array = np.full(1 << 18, value)
        return tenspect.inspect(array, stats=True).json["tensors"][0]["stats"]["max"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(largest, range(32))) == list(range(32))


def test_a_forked_child_has_workers_of_its_own():
    source = """
import os, warnings, numpy, tenspect
warnings.simplefilter("ignore", DeprecationWarning)
values = numpy.ones(1 << 20)
def work():
    return all(tenspect.diff(values, values, threads=4) for _ in range(8))
assert work()
if os.fork() == 0:
    os._exit(0 if work() and len(os.listdir("/proc/self/task")) >= 4 else 1)
print(os.wait()[1])
"""
    assert run_python(source) == "0"
