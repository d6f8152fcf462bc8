"""Runs commands as whole processes, for their answers, times and peak memory."""

import json
import os
import random
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from agreement import OUR_CAST, OUR_OUTPUT, PEER_CAST, PEER_OUTPUT

# `diff` exits with 1 when it finds a difference.
FINE_EXIT_CODES = (0, 1)


def remove_outputs():
    for name in (OUR_OUTPUT, PEER_OUTPUT, OUR_CAST, PEER_CAST):
        Path(name).unlink(missing_ok=True)


def answer_of(words):
    done = subprocess.run(words, stdout=subprocess.PIPE, check=False)
    if done.returncode not in FINE_EXIT_CODES:
        raise SystemExit(f"failed: {' '.join(words)}")
    return json.loads(done.stdout)


def is_accepted(words: list[str]) -> bool:
    remove_outputs()
    return subprocess.run(words, capture_output=True, check=False).returncode in FINE_EXIT_CODES


def drop_from_page_cache(path: str) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())  # Dirty pages would stay.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def seconds_of(words, cold_file):
    remove_outputs()
    if cold_file:
        drop_from_page_cache(cold_file)
    program = shutil.which(words[0])
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    environment = dict(os.environ)
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, words, environment, file_actions=silence), 0)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in FINE_EXIT_CODES:
        raise SystemExit(f"failed: {' '.join(words)}")
    return seconds


def median_seconds(commands, runs, cold_file=None):
    """One unmeasured round warms the cache, and then the commands take turns.

    A command is slowed by the memory that the one before it freed, so the order is shuffled.
    """
    times = [[] for _ in commands]
    turns = list(zip(commands, times))
    shuffler = random.Random(0)
    for _ in range(runs + 1):
        for words, own_times in shuffler.sample(turns, len(turns)):
            own_times.append(seconds_of(words, cold_file))
    return [statistics.median(own_times[1:]) for own_times in times]


def peak_mib(words):
    """Through GNU time, because a child of this process would inherit its peak."""
    remove_outputs()
    done = subprocess.run(
        ["time", "--quiet", "--format=%M", *words],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    remove_outputs()
    return int(done.stderr.split()[-1]) / 1024
