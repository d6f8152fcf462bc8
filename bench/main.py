"""Runs the jobs and prints a Markdown table for each group. A missed goal is in bold."""

import argparse
import importlib
import os
import re
import resource
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import measure
from jobs import TABLES, Job

HERE = Path(__file__).resolve().parent


def words_of(command, tool):
    program, *arguments = shlex.split(command)
    programs = {"tenspect": [tool], "peer": [sys.executable, str(HERE / "peers.py")]}
    return programs.get(program, [program]) + arguments


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def judged(figure, is_met, goal):
    return f"{figure if is_met else f'**{figure}**'} ({goal})"


def row_of(job, tool, runs):
    ours = words_of(job.command, tool)
    oracle = words_of(job.peer.command if job.peer else job.oracle, tool)
    rivals = [rival for rival in (job.peer, job.limit) if rival]
    commands = [ours] + [words_of(rival.command, tool) for rival in rivals]
    subprocess.run([sys.executable, HERE / "inputs.py", *sum(commands, [])], check=True)

    measure.remove_outputs()
    if not job.agrees(measure.answer_of(ours + ["--json"]), measure.answer_of(oracle)):
        raise SystemExit(f"the answers disagree: {job.name}")
    seconds, *rival_seconds = measure.median_seconds(commands, runs, job.cold_file)

    cells = [job.name, duration(seconds), "", "", ""]
    if peer := job.peer:
        speedup = rival_seconds[0] / seconds
        verdict = judged(
            f"{speedup:.1f}×", speedup >= peer.least_speedup, f"≥ {peer.least_speedup}"
        )
        cells[2] = f"{verdict} {peer.label}, {duration(rival_seconds[0])}"
    if limit := job.limit:
        ratio = seconds / rival_seconds[-1] / limit.scale
        verdict = judged(f"{ratio:.2f}×", ratio <= limit.most_ratio, f"≤ {limit.most_ratio}")
        cells[3] = f"{verdict} {limit.label}, {duration(rival_seconds[-1])}"
    mib = measure.peak_mib(ours)
    cells[4] = f"{mib:.0f} MiB"
    if job.most_mib:
        cells[4] = judged(cells[4], mib <= job.most_mib, f"≤ {job.most_mib:.0f}")
    return cells


def row_against(baseline: str, job: Job, tool: str, runs: int) -> list[str]:
    commands = [words_of(job.command, each) for each in (tool, baseline)]
    subprocess.run([sys.executable, HERE / "inputs.py", *commands[0]], check=True)
    if not measure.is_accepted(commands[1]):
        return [job.name, "", "refused", ""]
    seconds, baseline_seconds = measure.median_seconds(commands, runs, job.cold_file)
    ratio = seconds / baseline_seconds
    verdict = judged(f"{ratio:.2f}×", ratio <= 1.05, "≤ 1.05")
    return [job.name, duration(seconds), duration(baseline_seconds), verdict]


def print_assert_close_table(runs: int) -> None:
    print("\n### Python\n\n| Job | Time | Faster than the peer | Memory added |")
    print("| --- " * 4 + "|")
    rows = measure.answer_of([sys.executable, str(HERE / "assert_close.py"), str(runs)])
    for name, row in rows.items():
        speedup, mib = row["peer_seconds"] / row["seconds"], row["added_mib"]
        verdict = judged(f"{speedup:.1f}×", speedup >= 5, "≥ 5")
        cells = [
            f"assert_close, two tensors of 1 GiB, {name}",
            duration(row["seconds"]),
            f"{verdict} PyTorch, {duration(row['peer_seconds'])}",
            judged(f"{mib:.0f} MiB", mib < 64, "< 64"),
        ]
        print("|", " | ".join(cells), "|", flush=True)


def start_hub() -> None:
    """The commands then find it in place of the real one, and no cache or token."""
    sys.path.append(str(HERE.parent / "tests" / "remote"))
    hub = importlib.import_module("hub")
    root, latency_seconds = Path("hub").resolve(), 0.05
    server = hub.Hub(root, hub.Downloads(root, latency_seconds).url, latency_seconds)
    os.environ.update(
        HF_ENDPOINT=server.url,
        HF_HUB_CACHE=str(root / "no-cache"),
        HF_HUB_DISABLE_IMPLICIT_TOKEN="1",
        no_proxy="127.0.0.1,127.0.0.2",
    )


def print_tracing_table(runs: int) -> None:
    print("\n### Watching a model\n\n| Job | Time | Without | Ratio |")
    print("| --- " * 4 + "|")
    rows = measure.answer_of([sys.executable, str(HERE / "tracing.py"), str(runs)])
    for name, row in rows.items():
        seconds, plain = row["seconds"], row["plain_seconds"]
        cells = [name, duration(seconds), duration(plain), f"{seconds / plain:.2f}×"]
        print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=os.path.abspath, required=True)
    parser.add_argument("--folder", type=Path, required=True, help="where the inputs are kept")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--baseline", type=os.path.abspath, help="time another build, and no peer")
    parser.add_argument(
        "patterns", nargs="*", help="regular expressions for a job's or table's name"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    start_hub()

    wanted = re.compile("|".join(options.patterns))
    row = partial(row_against, options.baseline) if options.baseline else row_of
    columns = (
        ["Job", "Time", "Baseline", "Ratio"]
        if options.baseline
        else ["Job", "Time", "Faster than the peer", "Time over the limit's", "Peak memory"]
    )
    for title, jobs in TABLES.items():
        if jobs := [job for job in jobs if wanted.search(f"{title}: {job.name}")]:
            print(f"\n### {title}\n")
            print("|", " | ".join(columns), "|")
            print("| --- " * len(columns) + "|")
        for job in jobs:
            print("|", " | ".join(row(job, options.tool, options.runs)), "|", flush=True)
    if not options.baseline and wanted.search("Python: assert_close"):
        print_assert_close_table(options.runs)
    if not options.baseline and wanted.search("Python: trace and record"):
        print_tracing_table(options.runs)


if __name__ == "__main__":
    main()
