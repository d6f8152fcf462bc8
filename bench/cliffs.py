"""Runs the commands at a usual size and at ten times it, and flags what grows faster than its job.

A line gives CPU time at both scales, and at the larger one peak memory and the time over that of
the same job on the first kind of its family. A quick refusal at a stated limit is no cliff.
"""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MOST_GROWTH = 13  # ten times, and room for a sort and for noise
MOST_OVER_PLAIN = 10
NOISE_SECONDS = 0.05
MOST_REFUSAL_SECONDS = 2
MOST_MIB = 128  # six times the largest input

# A job is shell words after `tenspect`, in the folder of an input: see cliff_inputs.py. The times
# of steps that `&&` joins are added. {n} is the scale, and what is named out* is removed.
READS = ["inspect {a} --stats", "diff {a} {b}", "convert {a} -o out.safetensors"]
NUMBERS = [
    *READS[:2],
    "inspect {a} --per-axis 0",
    "inspect {a} --per-axis -1",
    "inspect {a} --top 100 --quantiles 0.5,0.99",
    "inspect {a} --histogram --heatmap",
    "diff {plain} {a}",
    "diff {a} {b} --allow-rounding --heatmap",
]
CASTS = [
    f"convert {{a}} --cast {dtype} -o out.safetensors" for dtype in ("f16", "f32", "f64", "i32")
]
VALUES = [
    *NUMBERS,
    READS[2],
    "inspect {a} --stats --slice '..., ::-2'",
    "check {a} --finite --min 0",
    "diff {a} {same}",
    "diff {a} {b} --match",
    "stack {a} {b} --axis -1 -o out.npz",
    "stack {a} --rows --shuffle 1 -o out.npz",
]
VALUE_FLAGS = [
    "inspect {a} --png out.png --threads 64",
    "inspect {a} --top {n}0000 --json",
    "inspect {a} --quantiles $(seq -s, -f %ge-3 0 1000)",
    "check {a} --max 1 --shape '...' --dtype f32 --contiguous --location host",
    "diff {a} {b} --mask {b} --rtol 0.1 --atol 0.1 --png out.png",
    "diff {a} {b} --slice '::2' --max-rel-rmse 0.1 --ignore-dtype",
    "convert {a} --cast bf16 -o out.safetensors && diff {a} out.safetensors --allow-rounding",
    "convert {a} --cast float8_e4m3fn -o out.bin",
    "stack {a} {b} --concat --axis -1 --cast f16 -o out.npy",
    "stack {a} --rows --batch-size 1000 --shuffle 1 -o out_{{}}.npy",
    "reshape-plan {a} --ops 'transpose(0, -1).flip(0).reshape(-1)' --cast f16 -o out.npy",
]
PRINTS = [
    "inspect {a} --values --all --color always",
    "inspect {a} --values --json",
    "convert {a} -o out.json",
    "stack {a} {b} --values",
]
LISTS = [
    *READS,
    "inspect {a} --metadata --all",
    "inspect {a} --depth 2",
    "diff {a} {b} --match",
    "diff {a} {b} --structure --json",
    "check {a} --write-spec out.json && check {a} --spec out.json",
]
NAMES = [
    *LISTS,
    "inspect {a}",
    "inspect {a} --stats --sort absmax --json",
    "inspect {a} --per-axis 0 --top 3 --quantiles 0.5 --histogram --heatmap",
    "inspect {a} --dequantize",
    "inspect {a} $(seq -f '--only *.%g.*' {n}00) $(seq -f '--exclude layers.%g.*' 2 2 {n}00)",
    *(
        f"{command} $(seq -f {{a}}::layers.%g.weight {{n}}00)"
        for command in ("inspect", "check --finite", "convert -o out.npz", "stack -o out.npy")
    ),
    "check {a} --min 0 --allow-skipped",
    "check {a} --spec globs.json",
    "check {a} --fits ../../names.onnx/{n}/a.onnx",
    "diff {a} {same} --match --write-map out.json",
    "diff {a} {b} --map rules.json",
    "diff {a} {b} --table --sort error --png out.png",
    "diff {a} {b} --table --depth 2",
    "diff {a} {b} --order order.txt",
    "diff {a} {b} --rename layers=blocks",
    "diff {a} {b} --rename '0\\.w=0.v' --common --min-coverage 0.5 --allow-skipped",
    "diff {a} {b} --expect-changed 'layers.*' --part 0/2 --json",
    *(
        f"{run} --part 0/2 --json > out0 && {run} --part 1/2 --json > out1 && collect out0 out1"
        for run in ("inspect {a} --stats", "check {a} --min 0", "diff {a} {b}")
    ),
    "convert {a} --map rules.json --cast '*0.weight=f16' --rename layers=blocks -o out.npz",
    "convert {a} --max-shard-size 12KB -o out.safetensors",
    "stack {a} {b} -o out.npz",
    "stack {a}::* -o out.npy",
    *(f"reshape-plan --shape 4,8 --code {name}.py" for name in ("views", "copies", "functions")),
    "reshape-plan --shape 4,8 --code copies.py --all --json",
    "reshape-plan --shape 4,8 --strides 1,4 --offset 2 --code views.py --require-view --draw",
    "reshape-plan --shape 4,8 --ops $(yes 't()' | head -n $(({n} * 40)) | paste -sd.)",
    "reshape-plan --let N={n}000 --shape N,8 --byte-strides 4,8 --dtype f32 --to -1 --rules numpy",
]
ITEMS = [
    "inspect {a} --stats",
    "check {a} --finite --shape 'T<=8'",
    "diff {a} {b}",
    "stack {a} --pad 0 --dry-run",
    "stack {a} --pad 0 -o out.safetensors",
    "stack {a} --pad 0 --pad-side left --pad-multiple 8 --shuffle 1 -o out.npz",
    "stack {a} --pad 0 --pad-to 8 --truncate --no-masks --location host -o out.npz",
    "stack {a} --pad 0 --bucket --batch-size 300 --drop-last --rename ids=x -o out_{{}}.npz",
]
URL = "hf://org/public/{kind}/{n}/"
# Jobs and the kinds of input that they run on, each LAYOUT.FORMAT.
FAMILIES = [
    (VALUES, "{square,tall,rows,wide,axes}.safetensors crossed.npy {chunks,columns}.h5"),
    (VALUES, "square.safetensors columns.zarr"),
    (NUMBERS, "{square,float16,float64,int8,int64,complex64}.safetensors q8_0.gguf"),
    (CASTS, "{square,float16,float64,int8,int64}.safetensors"),
    (VALUE_FLAGS, "{square,tall,wide}.safetensors crossed.npy"),
    (PRINTS, "{small,line}.safetensors"),
    (READS, "square.{safetensors,npz,pt,pt2,package,distcp,pkl,joblib,gguf,keras,arrow}"),
    (READS, "square.{safetensors,onnx,msgpack,bpk,mpk}"),
    # Decoding is a job of its own, so these are not held against a plain file.
    (READS, "square.{gz,zst,deflated} lump.h5"),
    (READS, "small.{bz2,xz}"),
    (READS, "{small,line}.{json,csv,txt}"),
    (["inspect {a} --raw f32:-1,3 --raw-offset 8 --stats"], "square.bin"),
    (["cat {a} | inspect - --stats"], "{square,names}.safetensors square.{pt,npz} small.csv"),
    ([f"inspect {URL}{{a}} --stats"], "{square,names}.{safetensors,pt,npz} chunks.h5"),
    ([f"diff {URL}{{a}} {{b}}"], "square.safetensors crossed.npy"),
    ([f"check {URL}{{a}} --finite"], "layers.shards"),
    (NAMES, "names.safetensors"),
    (READS, "names.{safetensors,npz,pt,pkl,joblib,gguf,h5,json,txt,arrow,zarr,files}"),
    (READS, "names.{safetensors,onnx,msgpack,bpk,mpk} tied.pt"),
    (READS, "layers.{safetensors,pt2,package,distcp,keras,shards}"),
    (LISTS, "{names,rank,long,nested}.safetensors"),
    (LISTS[:4], "keys.{safetensors,gguf,pt,h5}"),
    ([f"{job} --dequantize" for job in READS], "fp8.pt"),
    (ITEMS, "items.{jsonl,arrow}"),
    (ITEMS, "ragged.files"),
    (["inspect {a} --recursive", "stack --files-from a.list --dry-run"], "names.files"),
    (["stack {a} --pairs -o out.npz"], "pairs.json"),
]


def expanded(words: str) -> list[str]:
    """As a shell expands lists in braces."""
    group = re.search(r"(\S*?)\{(.*?)\}(\S*)", words)
    if not group:
        return words.split()
    choices = " ".join(group[1] + choice + group[3] for choice in group[2].split(","))
    return expanded(words.replace(group[0], choices, 1))


def unswept_flags() -> list[str]:
    """Of each command. Those that most commands share need only one job."""

    def help_of(*words: str) -> str:
        return subprocess.check_output(["tenspect", *words, "--help"], text=True)

    commands = re.findall(r"^  ([a-z][a-z-]+)  +[A-Z]", help_of(), re.M)
    flags = {name: re.findall(r"^  (-[\w-]+)", help_of(name), re.M) for name in commands}
    steps = [step for jobs, _ in FAMILIES for job in jobs for step in job.split(" && ")]
    return [
        f"{name} {flag}"
        for name in commands
        for flag in flags[name]
        for is_shared in [sum(flag in others for others in flags.values()) > len(commands) / 2]
        if not any(re.search(rf"{'' if is_shared else name}.*{flag}\b", step) for step in steps)
    ]


@dataclass(order=True)
class Cost:
    seconds: float = 0
    mebibytes: int = 0
    error: str = ""


def run(folder: Path, kind: str, scale: int, job: str) -> Cost:
    place = folder / kind / str(scale)
    files = {stem: stem + Path(kind).suffix for stem in ("a", "b", "same")}
    plain = f"../../square.safetensors/{scale}/a.safetensors"
    cost = Cost()
    for step in job.format(n=scale, kind=kind, plain=plain, **files).split(" && "):
        command = re.sub(r"^(cat \S+ \| )?", r"ulimit -t 10; \1timeout 300 tenspect ", step)
        with subprocess.Popen(
            ["sh", "-fc", command], cwd=place, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as child:
            message = child.stderr.read().decode() if child.stderr else ""
            _, status, usage = os.wait4(child.pid, 0)
        cost.seconds += usage.ru_utime + usage.ru_stime
        cost.mebibytes = max(cost.mebibytes, usage.ru_maxrss >> 10)
        if (code := os.waitstatus_to_exitcode(status)) not in (0, 1):
            cost.error = f"exit {code} {message.strip()[:150]}"
    for output in place.glob("out*"):
        shutil.rmtree(output) if output.is_dir() else output.unlink()
    return cost


def is_cliff(small: Cost, large: Cost, plain: Cost) -> bool:
    if small.error or large.error:
        is_refusal = all(re.match("exit 2 .* limit|$", cost.error) for cost in (small, large))
        return not is_refusal or large.seconds > MOST_REFUSAL_SECONDS
    most_seconds = min(MOST_GROWTH * small.seconds, MOST_OVER_PLAIN * plain.seconds)
    return large.seconds > max(most_seconds, NOISE_SECONDS) or large.mebibytes > MOST_MIB


def serve(folder: Path) -> None:
    """As the Hub, on loopback and with no latency."""
    sys.path.append(str(HERE.parent / "tests" / "remote"))
    hub = importlib.import_module("hub")
    os.environ.update(
        HF_ENDPOINT=hub.Hub(folder, hub.Downloads(folder, 0).url).url,
        HF_HUB_CACHE=str(folder / "no-cache"),
        HF_HUB_DISABLE_IMPLICIT_TOKEN="1",
        no_proxy="127.0.0.1,127.0.0.2",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex over 'KIND JOB'")
    parser.add_argument("--tool", type=Path, default=Path("build/tenspect"))
    parser.add_argument("--folder", type=Path, default=Path("build-bench/cliffs"))
    options = parser.parse_args()
    folder = options.folder.resolve()
    os.environ["PATH"] = f"{options.tool.resolve().parent}:{os.environ['PATH']}"
    if flags := unswept_flags():
        sys.exit(f"no job has {', '.join(flags)}")
    # Each kind and job, with the kind that it is held against.
    plains = {
        (kind, job): kinds[0]
        for jobs, family in FAMILIES
        for kinds in [expanded(family)]
        for kind in kinds
        for job in jobs
    }
    kinds = sorted({kind for kind, _ in plains})
    if not all(any((folder / kind).glob("10/same.*")) for kind in kinds):
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, HERE / "cliff_inputs.py", folder, *kinds], check=True)
    serve(folder)

    costs: dict[tuple[str, str], Cost] = {}
    flagged = 0
    for (kind, job), plain_kind in plains.items():
        if not re.search(options.pattern, f"{kind} {job}"):
            continue
        small, large = (run(folder, kind, scale, job) for scale in (1, 10))
        if is_cliff(small, large, costs.get((plain_kind, job), large)) and large.seconds < 1:
            large = min(large, run(folder, kind, 10, job))  # Noise only adds.
        costs[kind, job] = large
        plain = costs.get((plain_kind, job), large)
        cliff = is_cliff(small, large, plain)
        flagged += cliff
        print(
            f"{'!' if cliff else ' '} {small.seconds * 1e3:4.0f} {large.seconds * 1e3:5.0f} ms"
            f" {large.seconds / small.seconds:4.1f}x {large.mebibytes:4} MiB"
            f" {large.seconds / plain.seconds:5.1f}x plain  {kind} {job}",
            large.error or small.error,
            flush=True,
        )
    print(f"{len(costs)} jobs, {flagged} flagged")
    return 1 if flagged else 0


if __name__ == "__main__":
    sys.exit(main())
