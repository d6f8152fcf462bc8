"""Tries every op and layer of docs/ops.md, and random programs, in PyTorch 2.10 and NumPy 2.

    python data/ops/make.py                     # rewrites the sample that the tests replay
    python data/ops/make.py --check build/tests/tenspect_tests --trials 40 --programs 10000

It fails if an op or a layer has no trial that its library accepts.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import oracle
import programs
import torch
import trials
from draws import Draw

HERE = Path(__file__).parent
PREFIXES = {"torch": "torch.", "F": "F.", "np": "np.", "einops": "einops.", "nn": "nn."}
NUMPY_HOMES = {"np", "a", "a."}
# A trial that suits few ranks or dtypes takes many draws to succeed.
MOST_DRAWS_EACH = 200
# Only a GPU runs it.
UNTRIED = {"cuda"}
# Their values differ from run to run.
UNSETTLED = re.compile(r"empty|^new$|Tensor|rand|normal|uniform|dropout|grouped_mm")
# tenspect follows shapes. It need not refuse a computing op for its dtypes, values or aliasing.
SHAPE_ERROR = re.compile(
    r"(?!.*(argument|of dimension 0))"
    r".*(size|shape|dimension|broadcast|channels|too small|out of range|Unsupported memory)",
    re.I,
)


class Spelling(NamedTuple):
    home: str
    name: str

    def function(self) -> str:
        is_layer = self.home == "einops" and self.name[0].isupper()
        return PREFIXES.get(self.home, "") + "layers.torch." * is_layer + self.name

    def call(self, arguments: str = "") -> str:
        first, rest = "x", arguments
        if arguments.startswith("^"):
            first, rest = "", arguments[1:]
        if self.home in PREFIXES:
            return f"{self.function()}({', '.join(filter(None, [first, rest]))})"
        if self.home.endswith("."):
            return f"x.{self.name}"
        method = self.name + "_" * (self.home == "x_")
        if not first:
            return f"(lambda x, *a, **k: x.{method}(*a, **k))({rest})"
        return f"x.{method}({rest})"


def documented_spellings() -> list[Spelling]:
    page = (HERE.parent.parent / "docs" / "ops.md").read_text()
    return [
        Spelling(home, name)
        for names, homes in re.findall(r"((?:`[\w.]+` )+)\(([\w., ]+)\)", page)
        for name in names.replace("`", "").split()
        for home in homes.split(", ")
    ]


def applies(trial: trials.Trial, spelling: Spelling) -> bool:
    library = "np:" if spelling.home in NUMPY_HOMES else "torch:"
    scopes = {"any:", f"{spelling.home}:"} | ({library} if spelling.home != "einops" else set())
    scope = "any:"
    for word in trial.names.split():
        scope = word if word.endswith(":") else scope
        if word == spelling.name and scope in scopes:
            return True
    return False


def fill(template: str, draw: Draw, **more: Any) -> str:
    members = {name: getattr(draw, name) for name in dir(draw) if name[0] != "_"}
    return str(eval(f'f"""{template}"""', {**members, **more}))


def trial_code(spelling: Spelling, trial: trials.Trial, rng: random.Random) -> tuple[str, bool]:
    """The code, whose value is `x` and then the result, and whether its values are known."""
    is_numpy = spelling.home in NUMPY_HOMES or (spelling.home == "einops" and rng.random() < 0.3)
    is_numpy = is_numpy and spelling.name not in ("Rearrange", "Reduce")
    draw = Draw(rng, trial.ranks, trial.dtypes, is_numpy)
    draw.dtype = "float32" if spelling.home == "nn" else draw.dtype
    digit = re.search(r"(\d)d$", spelling.name)
    extra = {"name": spelling.name, "f": spelling.function(), "call": spelling.call}
    text = fill(rng.choice(trial.templates), draw, k=int(digit[1]) if digit else 0, **extra)
    setup = f"x = {draw.t()}; "
    if spelling.home == "nn":
        settings, _, arguments = text.partition(" | ")
        setup += f"torch.set_grad_enabled({draw.flag()}); "
        text = f"nn.{spelling.name}({settings}){draw.pick('', '.eval()')}({arguments or 'x'})"
    elif text.startswith("="):
        *statements, text = text[1:].split("; ")
        setup += "".join(f"{statement}; " for statement in statements)
    else:
        text = spelling.call(text)
    is_settled = spelling.home != "nn" and not UNSETTLED.search(spelling.name)
    return f"{setup}x, {text}", draw.known and is_settled


def records_of(spelling: Spelling, count: int, seed: int) -> Iterator[dict[str, Any]]:
    """`count` calls that succeed, and at most as many refusals."""
    rng = random.Random(f"{seed} {spelling}")
    tables = [trials.LAYERS] if spelling.home == "nn" else [trials.LAYOUT_OPS, trials.COMPUTING_OPS]
    choices = [trial for table in tables for trial in table if applies(trial, spelling)]
    successes = refusals = 0
    for _ in range(count * MOST_DRAWS_EACH if choices else 0):
        trial = rng.choice(choices)
        try:
            code, is_known = trial_code(spelling, trial, rng)
        except IndexError:  # The template needs a higher rank.
            continue
        with torch.enable_grad():
            recorded = {"of": " ".join(spelling), **oracle.record(code, is_known)}
        if "error" not in recorded:
            successes += 1
            yield recorded
        elif refusals < count and (
            trial in trials.LAYOUT_OPS or SHAPE_ERROR.match(recorded["error"])
        ):
            refusals += 1
            yield recorded
        if successes == count:
            return
    if successes == 0 and spelling.name not in UNTRIED:
        sys.exit(f"no trial of {spelling.name} ({spelling.home}) succeeds")


def write(path: Path, options: argparse.Namespace) -> None:
    spellings = [each for each in documented_spellings() if re.search(options.only, each.name)]
    records = [r for each in spellings for r in records_of(each, options.trials, options.seed)]
    for number in range(options.programs):
        rng = random.Random(f"{options.seed} {number}")
        records.append(oracle.record_program(programs.random_program(rng, fill)))
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records))
    print(f"{len(records) - options.programs} trials of {len(spellings)} spellings,", end=" ")
    print(f"and {options.programs} programs", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", metavar="TESTS", help="replay in tenspect_tests; keep nothing")
    parser.add_argument("--trials", type=int, default=1, help="for each spelling of each op")
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--only", default="", help="a regular expression for the ops' names")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(2)
    torch.backends.opt_einsum.enabled = False
    torch.manual_seed(options.seed)
    if not options.check:
        write(HERE / "recorded.jsonl", options)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trials.jsonl"
        write(path, options)
        environment = {**os.environ, "TENSPECT_OP_TRIALS": str(path)}
        return subprocess.run([options.check, "[.trials]"], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
