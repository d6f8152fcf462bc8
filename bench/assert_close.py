"""Times `assert_close` on two tensors of 1 GiB, inside one process, as a test would call it.

`assert_close.py RUNS` prints, for a pair that passes and for one that fails, the seconds that ours
and PyTorch's take, and the MiB that ours adds to the process's peak.
"""

import json
import resource
import statistics
import sys
import time

import tenspect
import torch
from inputs import SIDE


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds_of(assert_close, actual, expected, should_pass):
    start = time.perf_counter()
    try:
        assert_close(actual, expected)
        passes = True
    except AssertionError:
        passes = False
    if passes != should_pass:
        raise SystemExit(f"{assert_close.__module__} gives the wrong verdict")
    return time.perf_counter() - start


def main(runs):
    expected = torch.randn(SIDE, SIDE, generator=torch.Generator().manual_seed(0))
    # Every value is off by one bit, with no temporary that would raise the peak.
    close = expected.clone()
    close.view(torch.int32).bitwise_xor_(1)
    wrong = close.clone()
    wrong[SIDE // 2] += 1
    pairs = {"passes": (close, expected, True), "fails in one row": (wrong, expected, False)}

    # The peak never falls, so ours is measured before PyTorch's first call.
    before_mib = peak_mib()
    figures = {}
    for name, pair in pairs.items():
        seconds_of(tenspect.assert_close, *pair)
        figures[name] = {"added_mib": peak_mib() - before_mib}
    rivals = {"seconds": tenspect.assert_close, "peer_seconds": torch.testing.assert_close}
    for name, pair in pairs.items():
        rounds = [[seconds_of(each, *pair) for each in rivals.values()] for _ in range(runs)]
        figures[name].update(zip(rivals, map(statistics.median, zip(*rounds))))
    return figures


if __name__ == "__main__":
    print(json.dumps(main(int(sys.argv[1]))))
