"""The benchmark's rows, with their goals."""

import math
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import models
from agreement import (
    OUR_CAST,
    OUR_OUTPUT,
    PEER_CAST,
    PEER_OUTPUT,
    all_checked,
    all_found,
    same_cast,
    same_differences,
    same_distribution,
    same_order,
    same_output,
    same_plan,
    same_result,
    same_shapes,
    same_statistics,
    same_values,
)

# A command is shell words, where `tenspect` and `peer` stand for the tool and for peers.py.


@dataclass(frozen=True)
class Peer:
    label: str
    command: str
    least_speedup: float


@dataclass(frozen=True)
class Limit:
    label: str
    command: str
    most_ratio: float
    # The job's bytes over the limit's, where the two are compared byte for byte.
    scale: float = 1


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    agrees: Callable
    peer: Peer | None = None
    # Gives the answer where no peer is timed.
    oracle: str | None = None
    limit: Limit | None = None
    most_mib: float | None = None
    # Dropped from the page cache before each run.
    cold_file: str | None = None


STATS = "tenspect inspect --stats"
TRANSPOSE = f"tenspect reshape-plan square.npy --ops T -o {OUR_OUTPUT}"
DIFF = "tenspect diff weights.safetensors nudged.safetensors"


def stack(folder, axis):
    return f"tenspect stack {folder} --axis {axis} -o {OUR_OUTPUT}"


def json_row(digits):
    path = f"digits-{digits}.json"
    return Job(
        f"statistics, 100 MB of JSON, {digits} digits",
        f"{STATS} {path}",
        same_statistics,
        Peer("json and NumPy", f"peer stats_json {path}", 10),
        most_mib=2.5 * 100e6 / 2**20,
    )


HEADLINE = [
    Job(
        "reshape-plan, one chain",
        "tenspect reshape-plan --shape 8,12,128,64 --dtype bf16"
        " --ops 'transpose(1, 2).reshape(8, 128, -1)'",
        same_plan,
        Peer("PyTorch", "peer plan", 200),
        limit=Limit("`/bin/true`", "/bin/true", 5),
        most_mib=16,
    ),
    Job(
        "list 1 GiB of safetensors",
        "tenspect inspect weights.safetensors",
        same_shapes,
        Peer("safetensors", "peer list_safetensors weights.safetensors", 20),
        most_mib=16,
    ),
    Job(
        "list 1 GiB of .pt",
        "tenspect inspect weights.pt",
        same_shapes,
        Peer("PyTorch", "peer list_pt weights.pt", 200),
        most_mib=16,
    ),
    Job(
        "statistics, 1 GiB of float32",
        f"{STATS} square.npy",
        same_statistics,
        Peer("NumPy", "peer stats_npy square.npy", 10),
        limit=Limit("`cat`", "cat square.npy", 1),
        most_mib=32,
    ),
    Job(
        "statistics, 1 GiB of bfloat16 in 128 tensors",
        f"{STATS} weights.safetensors",
        same_statistics,
        Peer("PyTorch", "peer stats_torch weights.safetensors", 30),
        limit=Limit("`cat`", "cat weights.safetensors", 1.5),
        most_mib=32,
    ),
    Job(
        "diff of two such files, every value off",
        DIFF,
        same_differences,
        Peer("PyTorch", "peer diff_torch weights.safetensors nudged.safetensors", 12),
        limit=Limit("`cat`", "cat weights.safetensors nudged.safetensors", 2),
        most_mib=64,
    ),
    Job(
        "stack 10,000 files of float32 [3, 64, 64]",
        stack("samples", 0),
        same_output,
        Peer("NumPy", f"peer stack samples 0 {PEER_OUTPUT}", 5),
        limit=Limit("`cat`", f"sh -c 'cat samples/* >{PEER_OUTPUT}'", 0.8),
        most_mib=64,
    ),
    Job(
        "transpose 16384² float32",
        TRANSPOSE,
        same_output,
        Peer("NumPy", f"peer transpose square.npy {PEER_OUTPUT}", 4),
        limit=Limit("`cp`", f"cp square.npy {PEER_OUTPUT}", 1.5),
        most_mib=256,
    ),
    json_row(17),
    json_row(4),
]


def statistics_cliff(name, path):
    """These files hold 256 MiB."""
    return Job(
        f"statistics, {name}",
        f"{STATS} {path}",
        same_statistics,
        oracle=f"peer stats_reference {path}",
        limit=Limit("bfloat16 statistics", f"{STATS} weights.safetensors", 3, scale=1 / 4)
        if any(narrow in path for narrow in ("int8", "float8", "16"))
        else Limit("float32 statistics", f"{STATS} square.npy", 3, scale=1 / 4),
    )


def permutation_cliff(name, dtype, width, shape, axes):
    """Reads the last bytes of one 1 GiB file under any dtype and shape."""
    size = math.prod(shape) * width
    shape, axes = (",".join(map(str, numbers)) for numbers in (shape, axes))
    return Job(
        name,
        f"tenspect reshape-plan square.bin --raw {dtype}:{shape} --raw-offset {2**30 - size}"
        f" --ops {shlex.quote(f'permute({axes})')} -o {OUR_OUTPUT}",
        same_output,
        oracle=f"peer permute square.bin {dtype} {2**30 - size} {shape} {axes} {PEER_OUTPUT}",
        limit=Limit("the transpose", TRANSPOSE, 3, scale=size / 2**30),
    )


def conversion_cliff(name, path):
    return Job(
        f"convert, {name}",
        f"tenspect convert {path} -o {OUR_OUTPUT}",
        same_output,
        oracle=f"peer copy {path} {PEER_OUTPUT}",
        limit=Limit("the transpose", TRANSPOSE, 3, scale=1 / 4),
    )


def diff_cliff(name, expected, actual):
    return Job(
        f"diff, {name}",
        f"tenspect diff {expected} {actual}",
        same_differences,
        oracle=f"peer diff_reference {expected} {actual}",
        limit=Limit("the diff", DIFF, 3, scale=1 / 4),
    )


CLIFFS = [
    *(
        statistics_cliff(dtype, f"{dtype}.safetensors")
        for dtype in "int8 float8_e4m3fn int16 float16 int32 int64 float64 complex64".split()
    ),
    statistics_cliff("Fortran order", "fortran.npy"),
    statistics_cliff("big-endian", "big-endian.npy"),
    statistics_cliff("all NaN", "all-nan.npy"),
    statistics_cliff("half NaN", "half-nan.npy"),
    permutation_cliff("transpose, 1-byte elements", "uint8", 1, (32768, 32768), (1, 0)),
    permutation_cliff("transpose, 2-byte elements", "uint16", 2, (32768, 16384), (1, 0)),
    permutation_cliff("transpose, 8-byte elements", "uint64", 8, (16384, 8192), (1, 0)),
    permutation_cliff("transpose, 16-byte elements", "complex128", 16, (8192, 8192), (1, 0)),
    permutation_cliff("transpose, odd extents", "float32", 4, (16381, 16383), (1, 0)),
    permutation_cliff("NHWC to NCHW, uint8", "uint8", 1, (7133, 224, 224, 3), (0, 3, 1, 2)),
    permutation_cliff("NHWC to NCHW, float32", "float32", 4, (1783, 224, 224, 3), (0, 3, 1, 2)),
    permutation_cliff("NCHW to NHWC, uint8", "uint8", 1, (7133, 3, 224, 224), (0, 2, 3, 1)),
    permutation_cliff(
        "rank 6, reversed", "float32", 4, (32, 32, 16, 32, 16, 32), (5, 4, 3, 2, 1, 0)
    ),
    permutation_cliff(
        "rank 6, odd extents", "float32", 4, (23, 27, 25, 21, 29, 27), (3, 5, 0, 4, 1, 2)
    ),
    conversion_cliff("Fortran order", "fortran.npy"),
    conversion_cliff("big-endian", "big-endian.npy"),
    diff_cliff("row-major against column-major", "row-major.npy", "fortran.npy"),
    diff_cliff("half NaN", "row-major.npy", "half-nan.npy"),
    diff_cliff("all NaN", "row-major.npy", "all-nan.npy"),
    Job(
        "diff, 2,048 small tensors that all differ",
        "tenspect diff rows-2k.safetensors other-rows-2k.safetensors",
        same_differences,
        oracle="peer diff_torch rows-2k.safetensors other-rows-2k.safetensors",
        limit=Limit("equal files", "tenspect diff rows-2k.safetensors rows-2k.safetensors", 6),
    ),
    Job(
        "diff that finds reordered columns",
        "tenspect diff row-major.npy reordered-columns.npy",
        same_order,
        oracle="peer column_order row-major.npy reordered-columns.npy",
        limit=Limit("equal files", "tenspect diff row-major.npy row-major-copy.npy", 8),
    ),
]


def match(size):
    return f"tenspect diff model-{size}.safetensors port-{size}.safetensors --match"


OTHERS = [
    Job(
        "diff --match of two 1 GiB checkpoints",
        match("1g"),
        all_found,
        oracle="peer list_safetensors model-1g.safetensors",
        limit=Limit("a plain diff", DIFF, 3),
        most_mib=128,
    ),
    Job(
        "diff --match of 10,000 tensors",
        match("10k"),
        all_found,
        oracle="peer list_safetensors model-10k.safetensors",
        limit=Limit("1,000", match("1k"), 12),
        most_mib=128,
    ),
    Job(
        "diff --match of 1,000 near copies",
        match("alike"),
        all_found,
        oracle="peer list_safetensors model-alike.safetensors",
        limit=Limit("unrelated ones", match("1k"), 12),
        most_mib=128,
    ),
    *(
        Job(
            f"statistics, {kind.upper()}",
            f"{STATS} {kind}.gguf",
            same_statistics,
            Peer("gguf", f"peer stats_gguf {kind}.gguf", 20),
        )
        for kind in ("q4_k", "q8_0")
    ),
    *(
        Job(
            f"statistics, dequantised {scheme.upper()}",
            f"{STATS} --dequantize {scheme}.safetensors",
            same_statistics,
            Peer("PyTorch", f"peer stats_dequantised {scheme} {scheme}.safetensors", 10),
            most_mib=32,
        )
        for scheme in ("gptq", "fp8")
    ),
    Job(
        "statistics, 1 GiB of gzipped, shuffled HDF5",
        f"{STATS} gzipped.h5",
        same_statistics,
        Peer("h5py and NumPy", "peer stats_hdf5 gzipped.h5", 4),
        most_mib=64,
    ),
    Job(
        "statistics, 1 GiB of Zarr",
        f"{STATS} default.zarr",
        same_statistics,
        Peer("zarr and NumPy", "peer stats_zarr default.zarr", 3),
        most_mib=64,
    ),
    Job(
        "statistics, deflated .npz",
        f"{STATS} deflated.npz",
        same_statistics,
        oracle="peer stats_reference deflated.npz",
        limit=Limit("inflating it", "peer inflate deflated.npz", 1.2),
    ),
    Job(
        "statistics, 100,000 tiny tensors",
        f"{STATS} tiny-100k.safetensors",
        same_statistics,
        oracle="peer stats_reference tiny-100k.safetensors",
        limit=Limit("10,000", f"{STATS} tiny-10k.safetensors", 12),
    ),
    Job(
        "list 100,000 tensors of a .pt",
        "tenspect inspect tiny-100k.pt",
        same_shapes,
        oracle="peer list_pt tiny-100k.pt",
        limit=Limit("10,000", "tenspect inspect tiny-10k.pt", 11),
    ),
    Job(
        "a slice of 16 values from 1 GiB",
        "tenspect inspect square.npy --slice '8000:8004, ::4096' --values",
        same_values,
        oracle="peer corner square.npy",
        limit=Limit("`/bin/true`", "/bin/true", 5),
    ),
    Job(
        "statistics, 1 GiB from a cold page cache",
        f"{STATS} square.npy",
        same_statistics,
        oracle="peer stats_npy square.npy",
        limit=Limit("`cat`", "cat square.npy", 1.2),
        cold_file="square.npy",
    ),
    Job(
        "statistics at ten times the size",
        f"{STATS} square.npy",
        same_statistics,
        oracle="peer stats_npy square.npy",
        limit=Limit("a tenth", f"{STATS} tenth.npy", 12),
    ),
    Job(
        "transpose at ten times the size",
        TRANSPOSE,
        same_output,
        oracle=f"peer transpose square.npy {PEER_OUTPUT}",
        limit=Limit("a tenth", f"tenspect reshape-plan tenth.npy --ops T -o {OUR_OUTPUT}", 12),
    ),
    Job(
        "stack --pad of 400,000 JSON lines",
        f"tenspect stack tokens.jsonl --only input_ids --pad 0 -o {OUR_OUTPUT}",
        same_output,
        Peer("json and NumPy", f"peer pad_lines tokens.jsonl {PEER_OUTPUT}", 8),
        most_mib=128,
    ),
    Job(
        "check 3.9 million short JSON lines",
        "tenspect check short.jsonl --finite",
        same_plan,
        oracle="peer check_lines short.jsonl",
        most_mib=256,
    ),
    Job(
        "stack 100,000 small files",
        stack("small-100k", 0),
        same_output,
        oracle=f"peer stack small-100k 0 {PEER_OUTPUT}",
        limit=Limit("10,000", stack("small-10k", 0), 12),
    ),
    Job(
        "stack 100,000 files into 4 GiB",
        stack("items-100k", 0),
        same_output,
        oracle=f"peer stack items-100k 0 {PEER_OUTPUT}",
        limit=Limit("10,000", stack("items-10k", 0), 12),
        most_mib=128,
    ),
    Job(
        "stack 100,000 files on the last axis",
        stack("items-100k", -1),
        same_output,
        oracle=f"peer stack items-100k -1 {PEER_OUTPUT}",
        limit=Limit("the first axis", stack("items-100k", 0), 3),
        most_mib=128,
    ),
]

HUB = "hf://org/public"

REMOTE = [
    Job(
        "list 300 remote tensors",
        f"tenspect inspect {HUB}/many.safetensors",
        same_shapes,
        Peer("huggingface_hub", "peer hub_list many.safetensors", 2),
    ),
    Job(
        "list 300 remote tensors of .pt",
        f"tenspect inspect {HUB}/many.pt",
        same_shapes,
        oracle="peer hub_list many.safetensors",
        limit=Limit("safetensors", f"tenspect inspect {HUB}/many.safetensors", 2),
    ),
    Job(
        "statistics, one remote tensor",
        f"{STATS} {HUB}/many.safetensors::layers.150.weight",
        same_statistics,
        Peer("huggingface_hub", "peer hub_tensor many.safetensors layers.150.weight", 2),
    ),
    *(
        Job(
            f"statistics, 120 remote MiB in {form}",
            f"{STATS} {HUB}/{name}",
            same_statistics,
            oracle=f"peer stats_torch hub/{Path(name).stem}.safetensors",
            limit=Limit("30 round trips", "sleep 1.5", 1),
            most_mib=128,
        )
        for form, name in (
            ("one tensor", "one.safetensors"),
            ("300 tensors", "many.safetensors"),
            ("300 tensors of .pt", "many.pt"),
        )
    ),
]


def distribution_row(flag, subject, path):
    return Job(
        f"`{flag}`, {subject}",
        f"tenspect inspect {path} {flag}",
        same_distribution,
        oracle=f"peer distribution {path} {flag}",
        limit=Limit("`--stats`", f"{STATS} {path}", 6 if "quantiles" in flag else 3),
        most_mib=64,
    )


def cast_to(dtype):
    return f"tenspect convert row-major.npy --cast {dtype} -o {OUR_CAST}"


def check_globs(count):
    return f"tenspect check layers-{count}.safetensors --spec globs-{count}.json"


QUANTILES = "--quantiles 0.01,0.5,0.99"
ONE_FLAG_AWAY = [
    *(
        distribution_row(flag, subject, path)
        for subject, path in (
            ("256 MiB of float32", "row-major.npy"),
            ("1 GiB of bfloat16 in 128 tensors", "weights.safetensors"),
        )
        for flag in (
            "--histogram",
            "--heatmap",
            "--per-axis 0",
            "--per-axis 1",
            "--top 10",
            QUANTILES,
        )
    ),
    distribution_row(QUANTILES, "half of them zeros", "rectified.npy"),
    distribution_row(QUANTILES, "float64", "float64.safetensors"),
    Job(
        "a cast to float8",
        cast_to("float8_e4m3fn"),
        same_cast,
        oracle=f"peer cast row-major.npy float8_e4m3fn {PEER_CAST}",
        limit=Limit("a cast to bfloat16", cast_to("bfloat16"), 2),
        most_mib=64,
    ),
    Job(
        "a spec of 7,000 globs",
        check_globs(7000),
        all_checked,
        oracle="peer list_safetensors layers-7000.safetensors",
        limit=Limit("700", check_globs(700), 12),
    ),
]

WHOLE_MODELS = [
    Job(
        f"reshape-plan, {name}",
        models.plan_command(name),
        same_result,
        Peer("PyTorch", f"peer model {shlex.quote(name)}", 100),
        most_mib=32,
    )
    for name in models.MODELS
]

TABLES = {
    "Headline": HEADLINE,
    "Whole models": WHOLE_MODELS,
    "Cliffs": CLIFFS,
    "One flag away": ONE_FLAG_AWAY,
    "Scale and other formats": OTHERS,
    "An imitated Hub, at 50 ms a request": REMOTE,
}
