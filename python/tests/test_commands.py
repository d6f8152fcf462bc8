import collections
import gc
import json
import pickle
import re
import shlex
import weakref
from pathlib import Path

import numpy as np
import pytest
import tenspect
import torch

MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)
UNDECODABLE = "data/numpy/undecodable.npz"
REFERENCE, PORT = "data/diff/reference.safetensors", "data/diff/port.npz"


@pytest.mark.parametrize(
    "line, call",
    [
        (f"inspect {PORT} --stats", lambda: tenspect.inspect(PORT, stats=True)),
        (
            "inspect data/matrix.npy --slice '0, ::-1' --values",
            lambda: tenspect.inspect(Path("data/matrix.npy"), slice=np.s_[0, ::-1], values=True),
        ),
        (
            f"check {REFERENCE} {PORT} --max 0.5 --shape '...,*' --dtype f32",
            lambda: tenspect.check([REFERENCE, PORT], max=0.5, shape=(..., None), dtype=np.float32),
        ),
        (
            f"diff {REFERENCE} {REFERENCE} --table --atol 1e-5",
            lambda: tenspect.diff(REFERENCE, REFERENCE, table=True, atol=1e-5, common=False),
        ),
        (
            "stack data/stack/tokens.jsonl --pad 0 --cast i32",
            lambda: tenspect.stack("data/stack/tokens.jsonl", pad=0, cast=torch.int32, axis=None),
        ),
        (
            "reshape-plan --let B=2 --shape 2,3 --ops 'view(B, 3)' --require-view",
            lambda: tenspect.reshape_plan(
                let={"B": 2}, shape=torch.Size([2, 3]), ops="view(B, 3)", require_view=True
            ),
        ),
        (
            "convert data/matrix.npy -o out.npz --rename m=n --rename x=y",
            lambda: tenspect.convert("data/matrix.npy", output="out.npz", rename=["m=n", "x=y"]),
        ),
    ],
)
def test_a_report_is_the_commands(tool, line, call):
    report = call()
    as_text = tool(*shlex.split(line))
    assert (report.text, report.ok) == (as_text.stdout, as_text.returncode == 0)
    assert bool(report) == report.ok
    assert report.json == json.loads(tool(*shlex.split(line), "--json").stdout)


@pytest.mark.parametrize("name", ["inspect", "check", "diff", "stack", "convert", "reshape_plan"])
def test_every_flag_is_a_keyword(tool, name):
    flags = re.findall(r"^ +(?:-\w, )?--([-a-z]+)", tool(name.replace("_", "-"), "-h").stdout, re.M)
    keywords = re.findall(r"^ +(\w+)=", getattr(tenspect, name).__doc__, re.M)
    assert {flag.replace("-", "_") for flag in flags} - {"json", "help"} == set(keywords)


def test_advice_is_worded_as_keywords_that_work():
    expected, actual = {"w": MATRIX}, {"module.w": MATRIX.astype(np.float16)}
    advice = str(tenspect.diff(expected, actual)).rpartition("would pass with ")[2]
    assert tenspect.diff(expected, actual, **eval(f"dict({advice})"))


def test_errors_are_ordinary_exceptions():
    with pytest.raises(FileNotFoundError, match="absent.npy"):
        tenspect.inspect("absent.npy")
    Path("cut.npy").write_bytes(Path("data/matrix.npy").read_bytes()[:20])
    with pytest.raises(ValueError, match="cut.npy") as caught:
        tenspect.check("data/matrix.npy", "cut.npy", finite=True)
    assert caught.value.report.json["errors"]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "call, kind, message",
    [
        (lambda: tenspect.diff(1, 1, atoll=1), TypeError, "did you mean atol"),
        (lambda: tenspect.diff(1, 1, table="no"), TypeError, "True or False"),
        (lambda: tenspect.diff(1, 1, atol=True), TypeError, "atol takes"),
        (lambda: tenspect.diff(1, 1, order=["a", "b"]), TypeError, "order takes a FILE"),
        (lambda: tenspect.diff(1, 1, atol="x"), ValueError, "^atol: 'x' is not a number"),
        (lambda: tenspect.reshape_plan(MATRIX), ValueError, "to=SHAPE or ops=CODE"),
        (lambda: tenspect.stack(MATRIX, MATRIX[:2]), ValueError, r"<item 1>.*pad=0"),
        (lambda: tenspect.inspect({"a": {"b": object()}}), TypeError, "a.b: .* not object"),
        (lambda: tenspect.inspect(torch.nn.Linear(1, 1)), TypeError, "state_dict"),
        (lambda: tenspect.inspect({"a.b": MATRIX, "a": {"b": 1}}), ValueError, "two entries"),
        (lambda: tenspect.inspect({"arch": "resnet"}), FileNotFoundError, "arch is text.* path"),
        (lambda: tenspect.inspect("data/matrix.npy\0"), ValueError, "null character"),
        (lambda: tenspect.check(UNDECODABLE, finite=True), ValueError, "exclude=GLOB"),
        (lambda: tenspect.check({}, finite=True), tenspect.Error, "no tensor"),
        (lambda: tenspect.diff({}, {}), tenspect.Error, "no tensor"),
        (lambda: tenspect.save("absent/x.npy", MATRIX), OSError, "absent"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_a_checkpoint_in_memory_equals_its_file():
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 3)).sum().backward()
    optimizer.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3}
    torch.save(state, "state.pt")
    assert tenspect.diff("state.pt", state)
    changed = tenspect.diff("state.pt", {**state, "epoch": 4})
    assert [each["name"] for each in changed.json["tensors"] if not each["ok"]] == ["epoch"]
    assert not tenspect.check({**state, "loss": float("nan")}, finite=True)


def test_names_come_from_keys_places_fields_and_paths():
    output = collections.namedtuple("Output", "logits cache")(MATRIX, [MATRIX, None, MATRIX])
    named = {"out": output, 7: "data/matrix.npy", "é\udcff": MATRIX}
    tenspect.save("named.npz", {"out": output, "m": Path("data/matrix.npy"), "n": [[1, 2]]})
    assert list(tenspect.open("named.npz")) == [
        "out.logits",
        "out.cache.0",
        "out.cache.2",
        "m",
        "n",
    ]
    assert len(tenspect.inspect(named).json["tensors"]) == 5


def test_tied_weights_share_a_storage():
    weight = torch.ones(2, 2)
    tensors = {"a": weight.detach(), "b": weight.detach(), "c": weight.T, "d": weight.clone()}
    a, b, c, d = tenspect.inspect(tensors).json["tensors"]
    assert a["storage"] == b["storage"] != d["storage"]
    assert c["strides"] == [1, 2]


def test_a_flag_that_takes_an_operand_takes_a_tensor():
    actual = MATRIX.copy()
    actual[2] = -1
    assert tenspect.diff(MATRIX, actual, mask=torch.tensor([1, 1, 0]))
    assert not tenspect.diff(MATRIX, actual, mask=[0, 1, 1])


def test_stack_takes_items_from_any_iterable():
    items = ((torch.full((length,), 1.0), length) for length in (1, 3, 2))
    assert tenspect.stack(items, pad={"input": -1}, output="batch.npz")
    batch = np.load("batch.npz")
    assert batch["input"].tolist() == [[1, -1, -1], [1, 1, 1], [1, 1, -1]]
    assert batch["target"].tolist() == [1, 3, 2]


def test_reshape_plan_reads_a_live_tensors_strides():
    heads = torch.empty(8, 12, 128, 64, device="meta").transpose(1, 2)
    assert tenspect.reshape_plan(heads, ops="x.reshape(8, 128, -1)").json["action"] == "Recompute"
    assert tenspect.reshape_plan(MATRIX, to=(-1,), require_view=True)
    assert not tenspect.reshape_plan(MATRIX.T, to=(-1,), require_view=True)


def test_the_working_folders_config_is_not_a_live_tensors():
    Path("config.json").write_text('{"quantization_config": {"quant_method": "gptq", "bits": 4}}')
    codes = {"fc.weight": np.ones((2, 2), np.int8)}
    assert tenspect.inspect(codes, dequantize=True)


def test_a_call_keeps_no_tensor_alive():
    array = MATRIX.copy()
    alive = weakref.ref(array)
    reports = [call(array) for call in (tenspect.inspect, tenspect.stack)]
    reports += [tenspect.check(array, finite=True), tenspect.diff(array, array)]
    del array
    gc.collect()
    assert all(reports) and alive() is None


def test_collect_gives_the_verdict_of_all_the_parts():
    paths = [Path(f"part-{place}.json") for place in range(2)]
    for place, path in enumerate(paths):
        path.write_text(json.dumps(tenspect.diff(REFERENCE, PORT, part=f"{place}/2").json))
    whole = tenspect.collect(paths)
    assert not whole and whole.json["tensors"] == tenspect.diff(REFERENCE, PORT).json["tensors"]
    with pytest.raises(tenspect.Error, match="part 1/2 is missing"):
        tenspect.collect(paths[0])


def test_a_repeatable_keyword_takes_keys_and_generators():
    tensors = {"a": MATRIX, "b": MATRIX * np.nan}
    for names in ({"b": 0}.keys(), {0: "b"}.values(), (name for name in "b")):
        assert tenspect.check(tensors, finite=True, exclude=names)


def test_no_read_goes_past_a_shrunk_storage():
    whole = torch.ones(1024)
    fits, reaches_past = whole[1:16:2], whole[2:17:2]
    whole.untyped_storage().resize_(64)
    assert tenspect.check(fits, finite=True)
    with pytest.raises(tenspect.InputError, match="shrunk"):
        tenspect.check(reaches_past, finite=True)
