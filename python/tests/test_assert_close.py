import itertools
import math
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import tenspect
import torch
from tenspect._testing import _DEFAULT_TOLERANCES

X = torch.randn(8, 8, generator=torch.Generator().manual_seed(0))
NAN, INF = math.nan, math.inf


def outcome(assert_close, *sides, **keywords):
    try:
        assert_close(*sides, **keywords)
    except (AssertionError, TypeError) as error:
        return type(error)
    return None


def agree(*sides, **keywords):
    ours = outcome(tenspect.assert_close, *sides, **keywords)
    assert ours == outcome(torch.testing.assert_close, *sides, **keywords), (sides, keywords)
    return ours


def test_the_default_tolerances_are_pytorchs():
    theirs = torch.testing._comparison._DTYPE_PRECISIONS
    assert _DEFAULT_TOLERANCES == {
        str(dtype).removeprefix("torch."): tolerances
        for dtype, tolerances in theirs.items()
        if dtype.is_floating_point or dtype.is_complex
    }


def test_verdicts_are_pytorchs_for_errors_of_every_size():
    dtypes = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64]
    dtypes += [torch.int32]
    outcomes = set()
    for dtype, other, scale, exponent in itertools.product(
        dtypes, dtypes, (1e-3, 300), range(-9, 1)
    ):
        expected = (X.double() * scale).to(other)
        actual = (X.double() * scale * (1 + 5 * 10.0**exponent)).to(dtype)
        # PyTorch rounds integers to the other side's narrow float, and we compare exactly.
        if dtype == other or torch.int32 not in (dtype, other):
            outcomes.add(agree(actual, expected, check_dtype=False))
    assert outcomes == {None, AssertionError}


CASES = [
    (X, X.double()),
    (X, X[:4]),
    (X[:1], X[0]),
    (X.T.contiguous().T, X),
    (X[:0], X[:0]),
    (X[:0], X[:, :0]),
    (torch.nn.Parameter(X), X),
    (X.to_sparse(), X),
    (X.to_sparse(), X.to_sparse()),
    (X.to_sparse_csr(), (X * 2).to_sparse_csr()),
    (X.to("meta"), X),
    (X.to("meta"), X.to("meta")),
    (X.to("meta"), X[0].to("meta")),
    (X.to(torch.float8_e4m3fn), X.to(torch.float8_e4m3fn)),
    (X.to(torch.float8_e4m3fn), (X * 2).to(torch.float8_e4m3fn)),
    (torch.quantize_per_tensor(X, 0.1, 0, torch.qint8),) * 2,
    (torch.quantize_per_tensor(X, 0.1, 0, torch.qint8), X),
    (torch.tensor([2**62]), torch.tensor([2**62 + 1])),
    (X > 0, X > 1),
    (torch.tensor([NAN, 1]), torch.tensor([NAN, 1])),
    (torch.tensor([NAN, 1]), torch.tensor([1, NAN])),
    (torch.tensor([complex(NAN, 0)]), torch.tensor([complex(NAN, 0)])),
    (torch.tensor([INF, -INF]), torch.tensor([INF, -INF])),
    (torch.tensor([INF]), torch.tensor([-INF])),
    (torch.tensor([0.0]), torch.tensor([-0.0])),
    (X.numpy(), X.numpy() + 1e-6),
    (X.numpy(), X.numpy() + 1e-4),
    (1, 1),
    (1, 1.0),
    (1.0, 1.0 + 1e-8),
    (1.0, 1.0 + 1e-6),
    (1j, 1j),
    (NAN, NAN),
    (True, False),
    (np.float32(1), 1.0),
    (np.True_, True),
    (None, None),
    (None, X),
    ([X, (1, None)], (X, [1, None])),
    ([X], [X, X]),
    ([], []),
    ({"a": X, 1: [X]}, {1: [X], "a": X}),
    ({"a": X}, {"b": X}),
    ({"a": [X]}, {"a": [-X]}),
    ({"a": "text"}, {"a": "text"}),
    ({"a": X}, [X]),
    (X, X.tolist()),
]


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"equal_nan": True},
        {"check_dtype": False},
        {"check_device": False},
        {"check_layout": False},
        {"check_stride": True},
        {"allow_subclasses": False},
        {"rtol": 0, "atol": 0},
    ],
    ids=str,
)
def test_outcomes_are_pytorchs(keywords):
    for sides in CASES:
        agree(*sides, **keywords)


def test_rtol_scales_with_expected():
    assert agree(1.0, 2.0, rtol=0.6, atol=0) is None
    assert agree(2.0, 1.0, rtol=0.6, atol=0) is AssertionError


def test_one_tolerance_leaves_the_other_its_default_unless_it_is_zero():
    large = X.abs() * 1e4 + 1e4
    tenspect.assert_close(large.nextafter(2 * large), large, atol=1e-9)
    tenspect.assert_close(X * 0 + 1e-6, X * 0, rtol=1e-9)
    for exact in ({"atol": 0}, {"rtol": 0}):
        assert outcome(tenspect.assert_close, X.nextafter(X + 1), X, **exact) is AssertionError
    with pytest.raises(ValueError, match="tolerance"):
        tenspect.assert_close(X, X, atol=-1)


@pytest.mark.parametrize(
    "actual, expected, message",
    [
        (X.T, X, "transposed"),
        (X[:4].T, X[:4], r"(?s)shape is \[8, 4\].*transposed"),
        (X * 8, X, r"EXPECTED \* 8"),
        (X.bfloat16().float(), X, "rounded to bfloat16"),
        (X.double(), X, "dtype is float64, and float32"),
        (X * NAN, X * NAN, "NaN.*equal_nan=True"),
        ({"a": [X, X + 1], "b": -X}, {"a": [X, X], "b": X}, r"(?s)\['a'\]\[1\].*\+ 1.*\['b'\]"),
        ({"a": X}, {"b": X}, r"(?s)Missing.*'b'.*'a'"),
    ],
)
def test_the_message_names_the_cause(actual, expected, message):
    with pytest.raises(AssertionError, match=message):
        tenspect.assert_close(actual, expected)


def test_msg_replaces_or_wraps_the_message():
    with pytest.raises(AssertionError, match="^mine$"):
        tenspect.assert_close(X, -X, msg="mine")
    with pytest.raises(AssertionError, match="^layer 3: The values"):
        tenspect.assert_close(X, -X, msg=lambda message: f"layer 3: {message}")


def test_the_allowances_that_diff_advises_are_keywords():
    tenspect.assert_close(X.double(), X, ignore_dtype=True)
    tenspect.assert_close(X.to(torch.float8_e5m2), X, allow_rounding=True)
    tenspect.assert_close(X + 0.01, X, max_rel_rmse=0.1)
    with_nan = torch.where(X > 1, NAN, X)
    for actual, expected in [(X + 1, X), (with_nan + 0.01, with_nan)]:
        assert outcome(tenspect.assert_close, actual, expected, max_rel_rmse=0.1) is AssertionError


def test_max_rel_rmse_decides_even_where_every_value_is_close():
    assert outcome(tenspect.assert_close, X * 2e-7, X * 1e-7, max_rel_rmse=0.1) is AssertionError


def test_frameworks_and_files_meet():
    tenspect.assert_close(jnp.asarray(X.numpy()), X)
    tenspect.assert_close(X[0, 0], X[0, 0].item())
    torch.save({"out": {"x": X}, "loss": 0.5}, "a.pt")
    np.save("x.npy", X.numpy())
    tenspect.assert_close({"out": {"x": X}}, "a.pt")
    for path in ("a.pt::out.x", "x.npy"):
        tenspect.assert_close(X, path)
        assert outcome(tenspect.assert_close, -X, path) is AssertionError
    for wrong in ({"out": {"x": X}, "loss": 0.6}, {"out": {"y": X}}):
        assert outcome(tenspect.assert_close, wrong, "a.pt") is AssertionError


def test_a_file_without_values_does_not_pass():
    torch.save({"x": X.to("meta")}, "meta.pt")
    with pytest.raises(tenspect.Error, match="no data"):
        tenspect.assert_close({"x": X}, "meta.pt")


def test_a_meta_tensor_does_not_pass_for_values_without_a_device():
    tenspect.save("x.npz", {"x": X})
    for meta, values in ((X.to("meta"), tenspect.open("x.npz")["x"]), (X[0, 0].to("meta"), 1.0)):
        for sides in ((meta, values), (values, meta)):
            with pytest.raises(AssertionError, match="meta device"):
                tenspect.assert_close(*sides)


def test_a_nested_file_with_unread_numbers_does_not_pass():
    Path("model").mkdir()
    tenspect.save("model/a.safetensors", {"x": X})
    Path("model/b.tflite").write_bytes(bytes(range(256)) * 64)
    file = tenspect.open("model", recursive=True)
    for sides in ((file, file), ([file], [file])):
        with pytest.raises(tenspect.Error, match="b.tflite"):
            tenspect.assert_close(*sides)


def test_no_tolerance_makes_true_false():
    assert agree(True, False, rtol=0, atol=1) is AssertionError


def test_a_tolerance_that_overflows_does_not_allow_everything():
    huge = torch.tensor([1.7e308], dtype=torch.float64)
    assert agree(huge, -huge, rtol=1.5, atol=0) is AssertionError
    assert agree(torch.complex(huge * 0, huge * 0), torch.complex(huge, huge)) is AssertionError


def test_a_number_beside_tensors_is_compared_with_a_file():
    state = {"x": X, "loss": 3.0}
    tenspect.save("whole.npz", state)
    tenspect.save("x.npz", {"x": X})
    tenspect.assert_close(state, "whole.npz")
    for sides in (({"x": X, "loss": 4.0}, "whole.npz"), (state, "x.npz")):
        assert outcome(tenspect.assert_close, *sides) is AssertionError
