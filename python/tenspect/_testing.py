"""`assert_close`, with the rules of `torch.testing.assert_close` and the causes of `diff`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._borrow import borrow, is_number, is_numpy_scalar, is_tensor, is_torch_tensor
from ._commands import Report, diff
from ._file import File, open
from ._operands import Numbers, in_memory, is_path
from ._tensor import Tensor

#: PyTorch's `(rtol, atol)`. Any other dtype must be equal.
_DEFAULT_TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex32": (1e-3, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}
_MOST_ITEMS_LISTED = 10


class _Rules(NamedTuple):
    rtol: float | None
    atol: float | None
    equal_nan: bool
    allow_subclasses: bool
    check_device: bool
    check_dtype: bool
    check_layout: bool
    check_stride: bool
    #: Keywords of `diff` with which it must give the verdict.
    allowances: Mapping[str, Any]

    def tolerances(self, *dtypes: str) -> tuple[float, float]:
        # Whoever writes only `atol=0` wants equality, and not the default `rtol`.
        if {self.rtol, self.atol} == {0, None}:
            return 0.0, 0.0
        rtols, atols = zip(*(_DEFAULT_TOLERANCES.get(dtype, (0.0, 0.0)) for dtype in dtypes))
        return (
            float(max(rtols) if self.rtol is None else self.rtol),
            float(max(atols) if self.atol is None else self.atol),
        )


#: Words a failure. That may take several passes, so only the first one is asked.
_Explain = Callable[[], str]


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    allow_subclasses: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
    max_rel_rmse: float | None = None,
    allow_rounding: bool = False,
    ignore_dtype: bool = False,
) -> None:
    """Raises an `AssertionError` that names the cause, unless every value is close.

    Close is `abs(actual - expected) <= atol + rtol * abs(expected)`. The sides are tensors of any
    framework, numbers, sequences or mappings of those, or a path. The keywords and their defaults
    are those of `torch.testing.assert_close`, and the last three those of `diff`.
    """
    __tracebackhide__ = True
    allowances: dict[str, Any] = {"allow_rounding": True} if allow_rounding else {}
    if max_rel_rmse is not None:
        allowances["max_rel_rmse"] = max_rel_rmse
    rules = _Rules(
        rtol=rtol,
        atol=atol,
        equal_nan=equal_nan,
        allow_subclasses=allow_subclasses,
        check_device=check_device,
        check_dtype=check_dtype and not ignore_dtype and not allow_rounding,
        check_layout=check_layout,
        check_stride=check_stride,
        allowances=allowances,
    )
    if is_path(actual) or is_path(expected):
        actual, expected = _as_in_files(actual, expected)
    failures = list(_failures(actual, expected, "", rules))
    if not failures:
        return
    if isinstance(msg, str):
        raise AssertionError(msg)
    (item, explain), *others = failures
    message = f"Item {item}: {explain()}" if item else explain()
    if others:
        items = [item for item, _ in others]
        listed = ", ".join(items[:_MOST_ITEMS_LISTED] + ["..."] * (len(items) > _MOST_ITEMS_LISTED))
        message += f"\n\nOther items that fail ({len(items)}): {listed}"
    raise AssertionError(msg(message) if msg else message)


def _as_in_files(*sides: Any) -> list[Any]:
    """Both sides under a file's flat names, or as their only tensors if one has no name."""
    files = [
        in_memory(open(side, recursive=True) if is_path(side) else side, label, Numbers.PLAIN)
        for side, label in zip(sides, ("<actual>", "<expected>"))
    ]
    for file in files:
        file.require_all_read()
    entries = [file.tensors() for file in files]
    if all(len(each) == 1 for each in entries) and not all(file.has_names for file in files):
        return [Tensor(*each.values()) for each in entries]
    # A file's plain number, such as its epoch, counts only if the other side has that name too.
    names = [{*file.tensors(), *file.numbers()} for file in files]
    for side, file, own, others in zip(sides, files, entries, reversed(names)):
        is_stored = is_path(side) or isinstance(side, File)
        own |= {
            name: each for name, each in file.numbers().items() if name in others or not is_stored
        }
    return [{name: Tensor(tensor) for name, tensor in each.items()} for each in entries]


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _is_scalar(value: object) -> bool:
    return is_number(value) or is_numpy_scalar(value)


def _failures(
    actual: Any, expected: Any, item: str, rules: _Rules
) -> Iterator[tuple[str, _Explain]]:
    """`item` is how the pair is indexed, such as "['logits'][0]"."""
    if isinstance(actual, File) or isinstance(expected, File):
        actual, expected = _as_in_files(actual, expected)
    if all(is_torch_tensor(side) and side.is_nested for side in (actual, expected)):
        actual, expected = actual.unbind(), expected.unbind()
    if _is_sequence(actual) and _is_sequence(expected):
        if len(actual) != len(expected):
            yield item, lambda: f"The length is {len(actual)}, and {len(expected)} was expected."
            return
        for place, pair in enumerate(zip(actual, expected)):
            yield from _failures(*pair, f"{item}[{place}]", rules)
    elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
        missing = [key for key in expected if key not in actual]
        extra = [key for key in actual if key not in expected]
        if missing or extra:
            yield item, lambda: f"The keys differ.\nMissing in actual: {missing}\nExtra: {extra}"
            return
        for key in expected:
            yield from _failures(actual[key], expected[key], f"{item}[{key!r}]", rules)
    elif actual is None or expected is None:
        if actual is not expected:
            yield item, lambda: f"Only {'actual' if actual is None else 'expected'} is None."
    elif not all(is_tensor(side) or is_number(side) for side in (actual, expected)) or (
        not rules.allow_subclasses
        and type(actual) is not type(expected)
        and not all(_is_scalar(side) for side in (actual, expected))
    ):
        raise TypeError(
            f"cannot compare {type(actual).__name__} with {type(expected).__name__}"
            + (f" at item {item}" if item else "")
        )
    elif explain := _tensor_failure(actual, expected, rules):
        yield item, explain


def _tensor_failure(actual: Any, expected: Any, rules: _Rules) -> _Explain | None:
    if all(_is_scalar(side) for side in (actual, expected)):
        actual, expected = (side if is_number(side) else side.item() for side in (actual, expected))
    ours, theirs = borrow(actual), borrow(expected)
    wanted = _attributes(expected, theirs, rules)
    for attribute, own in _attributes(actual, ours, rules).items():
        other = wanted[attribute]
        if own != other and own is not None and other is not None:
            return lambda: f"The {attribute} is {own}, and {other} was expected."

    rtol, atol = rules.tolerances(ours.dtype, theirs.dtype)
    if all(isinstance(side, bool) for side in (actual, expected)):
        rtol = atol = 0.0
    # A Python number has no dtype to disagree with a tensor's.
    checks_dtype = rules.check_dtype and is_number(actual) == is_number(expected)
    meta_sides = sum(is_torch_tensor(side) and side.is_meta for side in (actual, expected))
    has_values = meta_sides == 0
    # A file's tensor and a number agree with any device, but for the one that holds no values.
    if meta_sides == 1 and rules.check_device:
        return lambda: "Only one side is on the meta device, where a tensor has no values."

    def report() -> Report:
        flags = {"rtol": rtol, "atol": atol, "ignore_dtype": not checks_dtype, **rules.allowances}
        return diff(Tensor(theirs), Tensor(ours), **flags)

    def with_cause(headline: str) -> _Explain:
        def explain() -> str:
            if not has_values or 0 in ours.shape + theirs.shape or (cause := report()).ok:
                return headline
            return f"{headline}\n\n{cause.text}".rstrip()

        return explain

    if ours.shape != theirs.shape:
        return with_cause(f"The shape is {ours.shape}, and {theirs.shape} was expected.")
    if checks_dtype and ours.dtype != theirs.dtype:
        return with_cause(f"The dtype is {ours.dtype}, and {theirs.dtype} was expected.")
    if not has_values:
        # As in PyTorch, a tensor on the meta device has only its attributes to compare.
        return None
    if rules.allowances and 0 not in ours.shape:
        is_close, nan_count = report().ok, _native.closeness(theirs, theirs, 0, 0)[1]
    else:
        is_close, nan_count = _native.closeness(theirs, ours, rtol, atol)
    if not is_close:
        return with_cause(f"The values are not close (rtol={rtol:g}, atol={atol:g}).")
    if nan_count and not rules.equal_nan:
        return lambda: f"Both sides have NaN, {nan_count:,} of them (equal_nan=True allows that)."
    return None


def _attributes(value: Any, tensor: _native.Tensor, rules: _Rules) -> dict[str, object]:
    """What must agree besides shape and dtype. `None` agrees with anything."""
    is_torch = is_torch_tensor(value)
    is_strided = not is_torch or str(value.layout) == "torch.strided"
    is_quantized = is_torch and value.is_quantized
    # A file's tensor is read to the host, wherever it once lived.
    device = None if isinstance(value, Tensor) or is_number(value) else tensor.device or "cpu"
    if is_torch:
        device = str(value.device)
    return {
        "device": device if rules.check_device else None,
        "layout": str(value.layout) if is_torch and rules.check_layout else None,
        "stride": tuple(tensor.strides) if is_strided and rules.check_stride else None,
        "quantisation": (value.qscheme() if is_quantized else "none") if is_torch else None,
        "dtype": value.dtype if is_quantized and rules.check_dtype else None,
    }
