"""Runs the commands at a usual size and at ten times it, and flags what grows faster than its job.

An input is a folder KIND/SCALE with the files `a`, an equal `same` and a `b` that differs. A line
gives CPU time at both scales, and at the larger one peak memory and the time over that of the same
job on the first kind of its family, which is a plain safetensors file.
"""

import argparse
import json
import os
import pickle
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from multiprocessing import Process
from pathlib import Path
from typing import Any

SCALES = (1, 10)
ELEMENTS = 1 << 19  # 2 MiB of float32
TENSORS = 1000
MOST_GROWTH = 13  # ten times, and room for a sort and for noise
MOST_OVER_PLAIN = 10
NOISE_SECONDS = 0.05

READS = ["inspect {a} --stats", "diff {a} {b}", "convert {a} -o out.safetensors"]
VALUES = [
    *READS,
    "inspect {a} --per-axis 0",
    "inspect {a} --per-axis -1",
    "inspect {a} --top 100 --quantiles 0.5,0.99",
    "inspect {a} --histogram --heatmap",
    "inspect {a} --stats --slice '..., ::-2'",
    "check {a} --finite --min 0",
    "diff {a} {same}",
    "diff {plain} {a}",
    "diff {a} {b} --allow-rounding --heatmap",
    "diff {a} {b} --match",
    "stack {a} {b} --axis -1 -o out.npz",
    "stack {a} --rows --shuffle 1 -o out.npz",
]
NAMES = [
    *READS,
    "inspect {a}",
    "inspect {a} --stats --sort absmax --json",
    "inspect {a} --depth 2",
    "inspect {a} --dequantize",
    "check {a} --min 0",
    "check {a} --write-spec out.json",
    "check {a} --spec ../../names.safetensors/{scale}/spec.json",
    "diff {a} {same} --match",
    "diff {a} {b} --match",
    "diff {a} {b} --table --depth 2",
    "diff {a} {b} --order ../../names.safetensors/{scale}/order.txt",
    "diff {a} {b} --rename layers=blocks",
    "diff {a} {b} --expect-changed 'layers.*' --part 0/2",
    "stack {a} {b} -o out.npz",
    "stack {a}::* -o out.npy",
]
# A kind is LAYOUT.FORMAT.
FAMILIES = [
    (VALUES, "square.safetensors tall.safetensors wide.safetensors axes.safetensors"),
    (VALUES, "square.safetensors crossed.npy chunks.h5 columns.h5 columns.zarr"),
    (READS, "square.safetensors square.npz square.pt square.pkl square.gguf square.arrow"),
    (NAMES, "names.safetensors"),
    (READS, "names.safetensors names.npz names.pt names.pkl names.gguf names.h5 names.json"),
    (READS, "names.safetensors names.arrow names.zarr names.files"),
]


def write(path: Path, layout: str, tensors: dict[str, Any]) -> None:
    # Imported here, since a child's peak memory starts from that of the process that measures it.
    import gguf
    import h5py
    import numpy as np
    import pyarrow as pa
    import safetensors.numpy
    import torch

    first = next(iter(tensors.values()))
    chunks = {"chunks": (16, 32), "columns": (len(first), 1)}.get(layout)
    match path.suffix:
        case ".safetensors":
            safetensors.numpy.save_file(tensors, path)
        case ".npy":
            np.save(path, np.asfortranarray(first))
        case ".npz":
            np.savez(path, **tensors)
        case ".pt":
            torch.save({name: torch.from_numpy(x) for name, x in tensors.items()}, path)
        case ".pkl":
            path.write_bytes(pickle.dumps(tensors))
        case ".json":
            path.write_text(json.dumps({name: x.tolist() for name, x in tensors.items()}))
        case ".gguf":
            writer = gguf.GGUFWriter(path, "llama")
            for name, x in tensors.items():
                writer.add_tensor(name, x)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
        case ".h5":
            with h5py.File(path, "w") as file:
                for name, x in tensors.items():
                    file.create_dataset(name, data=x, chunks=chunks)
        case ".arrow":
            lists = pa.FixedSizeListArray.from_arrays
            table = pa.table({name: lists(x.ravel(), x.shape[1]) for name, x in tensors.items()})
            with pa.ipc.new_file(str(path), table.schema) as sink:
                sink.write_table(table)
        case ".files":
            path.mkdir()
            for name, x in tensors.items():
                np.save(path / f"{name}.npy", x)
        case ".zarr":  # version 2 with no codec, which the library is too slow to write this often
            path.mkdir()
            (path / ".zgroup").write_text('{"zarr_format": 2}')
            for name, x in tensors.items():
                (path / name).mkdir()
                array = {"zarr_format": 2, "shape": x.shape, "chunks": chunks or x.shape}
                array |= {"dtype": "<f4", "order": "C", "fill_value": 0, "compressor": None}
                (path / name / ".zarray").write_text(json.dumps(array))
                for column, chunk in enumerate(x.T if chunks else [x]):
                    (path / name / f"0.{column}").write_bytes(chunk.tobytes())


def make_inputs(folder: Path, kinds: set[str]) -> None:
    import numpy as np

    for kind in kinds:
        layout, suffix = kind.split(".")
        for scale in SCALES:
            place = folder / kind / str(scale)
            if place.exists():
                continue
            place.mkdir(parents=True)
            shapes = {"tall": (-1, 2), "wide": (2, -1), "axes": (-1, *[4] * 7)}
            for stem, seed in ("a", 0), ("b", 1):
                normal = np.random.default_rng(seed).standard_normal
                if layout == "names":
                    values = normal((TENSORS * scale, 4, 8), np.float32)
                    tensors = {f"layers.{i}.weight": x for i, x in enumerate(values)}
                else:
                    values = normal(ELEMENTS * scale, np.float32)
                    tensors = {"x": values.reshape(shapes.get(layout, (2048, -1)))}
                write(place / f"{stem}.{suffix}", layout, tensors)
            (place / f"same.{suffix}").symlink_to(f"a.{suffix}")
            if layout == "names":
                (place / "order.txt").write_text("\n".join(reversed(tensors)))


@dataclass
class Cost:
    seconds: float
    mebibytes: int
    error: str


def run(tool: Path, folder: Path, kind: str, scale: int, job: str) -> Cost:
    place = folder / kind / str(scale)
    files = {stem: stem + Path(kind).suffix for stem in ("a", "b", "same")}
    plain = f"../../square.safetensors/{scale}/a.safetensors"
    words = shlex.split(job.format(scale=scale, plain=plain, **files))
    with subprocess.Popen(
        ["timeout", "10", tool, *words],
        cwd=place,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        message = child.stderr.read() if child.stderr else ""
        _, status, usage = os.wait4(child.pid, 0)
    if "--write-spec" in words and status == 0:
        (place / "out.json").replace(place / "spec.json")
    for output in place.glob("out.*"):
        output.unlink()
    code = os.waitstatus_to_exitcode(status)
    error = "" if code in (0, 1) else f"exit {code} {message.strip()[:100]}"
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10, error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex over 'KIND JOB'")
    parser.add_argument("--tool", type=Path, default=Path("build/tenspect"))
    parser.add_argument("--folder", type=Path, default=Path("build-bench/cliffs"))
    options = parser.parse_args()
    kinds = {kind for _, family in FAMILIES for kind in family.split()}
    maker = Process(target=make_inputs, args=(options.folder, kinds))
    maker.start()
    maker.join()
    if maker.exitcode:
        return 2

    costs: dict[tuple[str, str], Cost] = {}
    flagged = 0
    for jobs, family in FAMILIES:
        for kind in family.split():
            for job in jobs:
                if (kind, job) in costs or not re.search(options.pattern, f"{kind} {job}"):
                    continue
                small, large = (
                    run(options.tool.resolve(), options.folder, kind, scale, job)
                    for scale in SCALES
                )
                costs[kind, job] = large
                growth = large.seconds / small.seconds
                over = large.seconds / costs.get((family.split()[0], job), large).seconds
                steep = growth > MOST_GROWTH or over > MOST_OVER_PLAIN
                cliff = bool(large.error) or (steep and large.seconds > NOISE_SECONDS)
                flagged += cliff
                print(
                    f"{'!' if cliff else ' '} {small.seconds * 1e3:4.0f}"
                    f" {large.seconds * 1e3:5.0f} ms {growth:4.1f}x {large.mebibytes:4} MiB"
                    f" {over:5.1f}x plain  {kind} {job} {large.error}",
                    flush=True,
                )
    print(f"{len(costs)} jobs, {flagged} flagged")
    return 1 if flagged else 0


if __name__ == "__main__":
    sys.exit(main())
