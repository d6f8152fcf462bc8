"""Runs random chains of ops in PyTorch and NumPy, and records the answers in recorded.jsonl.

Each chain acts on arange(n).reshape(shape). Needs numpy, torch and einops.
Usage: make.py [COUNT [SEED [FILE]]]
"""

import json
import math
import pathlib
import random
import string
import sys
import warnings

import numpy as np
import torch

MOST_ELEMENTS = 400
RECORDED_VALUES = 24


def axis(shape, extra=0):
    """Now and then out of range."""
    rank = len(shape) + extra
    if rank == 0 or random.random() < 0.02:
        return random.randint(-rank - 1, rank)
    return random.randint(-rank, rank - 1)


def axis_and_extent(shape):
    chosen = axis(shape)
    return chosen, shape[chosen] if -len(shape) <= chosen < len(shape) else 1


def axes(shape, count=None):
    count = random.randint(0, len(shape)) if count is None else count
    chosen = random.sample(range(len(shape)), count)
    return tuple(each - random.choice([0, 0, len(shape)]) for each in chosen)


def factors(number):
    found = []
    for _ in range(random.randint(0, 3)):
        found.append(random.choice([d for d in range(1, max(number, 2) + 1) if number % d == 0]))
        number //= found[-1]
    found.append(number)
    random.shuffle(found)
    return found


def target(shape, extent=None):
    if extent is None and random.random() < 0.5:
        found = [
            part for each in shape for part in (factors(each) if random.random() < 0.3 else [each])
        ]
        if len(found) > 1 and random.random() < 0.6:
            at = random.randrange(len(found) - 1)
            found[at : at + 2] = [found[at] * found[at + 1]]
    else:
        found = factors(math.prod(shape) if extent is None else extent)
    if found and random.random() < 0.3:
        found[random.randrange(len(found))] = -1
    return tuple(found)


def spread(numbers):
    """As separate arguments, a tuple or a list."""
    forms = [str(tuple(numbers)), str(list(numbers))]
    return random.choice(forms + [", ".join(map(str, numbers))] * (2 if numbers else 0))


def index(shape, steps):
    def item(extent):
        if random.random() < 0.25:
            return str(random.randint(-extent, extent - (random.random() < 0.95)) if extent else 0)
        bounds = [
            random.choice(["", "", "", random.randint(-extent - 1, extent + 1)]) for _ in "ab"
        ]
        return "{}:{}:{}".format(*bounds, random.choice(steps))

    count = random.randint(0, len(shape))
    if random.random() < 0.4:
        items = ["..."] + [item(extent) for extent in shape[len(shape) - count :]]
    else:
        items = [item(extent) for extent in shape[:count]] + ["..."]
    if random.random() < 0.3:
        items.insert(random.randint(0, len(items)), "None")
    return f"x[{', '.join(items)}]"


def grown(shape, keep):
    kept = [
        random.randint(1, 3) if extent == 1 else random.choice([extent, keep or extent])
        for extent in shape
    ]
    return tuple([random.randint(1, 2) for _ in range(random.randint(0, 1))] + kept)


def einsum(shape):
    left = random.sample(string.ascii_letters, len(shape))
    if random.random() < 0.4:
        first = random.randint(0, len(left))
        left[first : random.randint(first, len(left))] = ["..."]
    right = random.sample(left, len(left))
    return repr("".join(left) + ("->" + "".join(right) if random.random() < 0.8 else ""))


def pattern(shape):
    names = iter(string.ascii_lowercase)
    hidden = sorted(random.randint(0, len(shape)) for _ in "ab") if random.random() < 0.3 else None
    left, loose, sizes = [], [], ""
    for place, extent in enumerate(list(shape) + [None]):
        if hidden and place == hidden[0]:
            left.append("...")
            loose.append("...")
        if extent is None or (hidden and hidden[0] <= place < hidden[1]):
            continue
        if extent == 1 and random.random() < 0.4:
            left.append(random.choice(["1", "()"]))
            continue
        parts = factors(extent)[:3] if extent > 1 and random.random() < 0.4 else [extent]
        group = [next(names) for _ in parts]
        sizes += "".join(f", {name}={size}" for name, size in zip(group[1:], parts[1:]))
        left.append(f"({' '.join(group)})" if len(group) > 1 else group[0])
        loose += group
    if random.random() < 0.7:
        random.shuffle(loose)
    right = []
    while loose:
        size = random.choice([0, 1, 1, 1, 1, 2, 2, 3])
        group, loose = loose[:size], loose[size:]
        right.append(group[0] if size == 1 else f"({' '.join(group)})")
    return f"rearrange(x, '{' '.join(left)} -> {' '.join(right)}'{sizes})"


def window(shape, unit):
    size = tuple(random.randint(1, 3) for _ in range(random.randint(1, 3)))
    return f"{size}, {tuple(unit * random.randint(0, 3) for _ in size)}"


def part():
    return random.choice([0, 0, -1, -1, 1])


def torch_op(shape):
    at, extent = axis_and_extent(shape)
    small = random.randint(1, max(extent, 1))
    moved = random.randint(0, len(shape))
    formats = ["contiguous_format"] + {4: ["channels_last"] * 4, 5: ["channels_last_3d"] * 4}.get(
        len(shape), []
    )
    return random.choice(
        [
            lambda: f"x.view({spread(target(shape))})",
            lambda: f"x.view({spread(target(shape))})",
            lambda: f"x.reshape({spread(target(shape))})",
            lambda: f"torch.reshape(x, shape={target(shape)})",
            lambda: random.choice(
                ["x.flatten()", f"x.flatten({at})", f"torch.flatten(x, end_dim={at})"]
            ),
            lambda: "x.ravel()",
            lambda: f"x.unflatten({at}, {target(shape, extent)})",
            lambda: f"x.permute({spread(axes(shape, len(shape)))})",
            lambda: f"torch.permute(x, dims={axes(shape, len(shape))})",
            lambda: f"x.transpose({at}, dim1={axis(shape)})",
            lambda: f"x.swapaxes({at}, {axis(shape)})",
            lambda: f"torch.movedim(x, {axes(shape, moved)}, {axes(shape, moved)})",
            lambda: f"x.moveaxis({at}, {axis(shape)})",
            lambda: random.choice(["x.T", "x.mT", "x.t()"]),
            lambda: random.choice(
                ["x.squeeze()", f"x.squeeze({at})", f"x.squeeze(dim={axes(shape)})"]
            ),
            lambda: f"x.unsqueeze({axis(shape, 1)})",
            lambda: f"x.expand({spread(grown(shape, -1))})",
            lambda: f"torch.broadcast_to(x, {grown(shape, -1)})",
            lambda: f"x.narrow({at}, {random.randint(-extent, extent) // 2}, {small // 2 + 1})",
            lambda: f"x.select({at}, {random.randint(-extent, max(extent - 1, 0))})",
            lambda: f"x.flip({spread(axes(shape))})",
            lambda: f"x.diagonal({random.randint(-2, 2)}, {at}, {axis(shape)})",
            lambda: f"x.unfold({at}, {small}, {random.randint(1, 3)})",
            lambda: f"x.as_strided({window(shape, 1)}{random.choice(['', ', 1'])})",
            lambda: f"x.split({small}, dim={at})[{part()}]",
            lambda: f"torch.split(x, [{small}, {extent - small}], {at})[{part()}]",
            lambda: f"x.chunk({random.randint(1, 4)}, {at})[{part()}]",
            lambda: f"x.tensor_split({random.choice([3, [1, small]])}, {at})[{part()}]",
            lambda: f"x.unbind({at})[{part()}]",
            lambda: f"torch.einsum({einsum(shape)}, x)",
            lambda: "x.contiguous()",
            lambda: f"x.contiguous(memory_format=torch.{random.choice(formats)})",
            lambda: random.choice(
                ["x.clone()", f"x.clone(memory_format=torch.{random.choice(formats)})"]
            ),
            lambda: index(shape, ["", "", "", 1, 2, 2, 3] * 4 + [-1]),
            lambda: index(shape, ["", 2]),
            lambda: pattern(shape),
            lambda: pattern(shape),
        ]
    )()


def numpy_op(shape):
    at, extent = axis_and_extent(shape)
    small = random.randint(1, max(extent, 1))
    moved = random.randint(0, len(shape))
    order = random.choice(["", "", "order='F'", "order='C'"])
    return random.choice(
        [
            lambda: f"x.reshape({spread(target(shape))})",
            lambda: f"np.reshape(x, {target(shape)}, {order})",
            lambda: f"x.flatten({order})",
            lambda: random.choice([f"x.ravel({order})", f"np.ravel(x, {order})"]),
            lambda: f"x.transpose({spread(axes(shape, len(shape)))})",
            lambda: random.choice(
                ["x.transpose()", f"np.transpose(x, axes={axes(shape, len(shape))})"]
            ),
            lambda: f"np.swapaxes(x, {at}, axis2={axis(shape)})",
            lambda: f"np.moveaxis(x, {axes(shape, moved)}, {axes(shape, moved)})",
            lambda: random.choice(["x.T", "x.mT"]),
            lambda: random.choice(["x.squeeze()", "np.squeeze(x)", f"x.squeeze(axis={at})"]),
            lambda: f"np.expand_dims(x, {random.choice([axis(shape, 1), (0, axis(shape, 2))])})",
            lambda: f"np.broadcast_to(x, {grown(shape, random.choice([None] * 9 + [-1]))})",
            lambda: random.choice(
                ["np.flip(x)", f"np.flip(x, {at})", f"np.flip(x, axis={axes(shape)})"]
            ),
            lambda: f"x.diagonal({random.randint(-2, 2)}, axis1={at}, axis2={axis(shape)})",
            lambda: f"sliding_window_view(x, {small}, axis={at})",
            lambda: f"np.split(x, {random.choice([2, [1, small]])}, axis={at})[{part()}]",
            lambda: f"np.array_split(x, {random.randint(1, 4)}, {at})[{part()}]",
            lambda: f"np.einsum({einsum(shape)}, x)",
            lambda: random.choice(["np.ascontiguousarray(x)", "np.asfortranarray(x)"]),
            lambda: random.choice([f"x.copy({order})", "np.copy(x)", "x.copy('K')"]),
            lambda: index(shape, ["", "", -1, -1, -2, 2, 3]),
            lambda: index(shape, ["", -1]),
            lambda: pattern(shape),
        ]
    )()


def storage_of(x):
    """The address of the storage, the offset and the strides, in elements."""
    if isinstance(x, torch.Tensor):
        return x.untyped_storage()._cdata, x.storage_offset(), list(x.stride())
    owner = x
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    start = owner.ctypes.data
    return start, (x.ctypes.data - start) // x.itemsize, [step // x.itemsize for step in x.strides]


def record(rules):
    shape = [
        random.choice([1, 2, 2, 3, 3, 4, 6])
        for _ in range(random.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 5]))
    ]
    if shape and random.random() < 0.02:
        shape[0] = 0
    library, next_op = (torch, torch_op) if rules == "torch" else (np, numpy_op)
    x = library.arange(math.prod(shape)).reshape(shape)
    case = {"rules": rules, "shape": shape, "ops": "", "copies": []}
    for _ in range(random.randint(1, 5)):
        code = next_op(tuple(x.shape))
        ops = f"{case['ops']}; x = {code}".lstrip("; ")
        try:
            result = eval(code, globals(), {"x": x})
        except Exception as error:
            if "view size is not compatible" in str(error):
                return {"rules": rules, "shape": shape, "ops": ops, "error": "refused"}
            if random.random() < 0.25:
                return {"rules": rules, "shape": shape, "ops": ops, "error": "invalid"}
            continue
        # NumPy gives a scalar in place of some arrays of rank 0.
        if (
            isinstance(result, np.generic)
            or math.prod(result.shape) > MOST_ELEMENTS
            or result.ndim > 8
        ):
            continue
        case["ops"] = ops
        case["copies"].append(storage_of(result)[0] != storage_of(x)[0])
        x = result
    if not case["ops"]:
        return record(rules)
    _, offset, strides = storage_of(x)
    values = x.reshape(-1).tolist()[:RECORDED_VALUES]
    return case | {
        "result_shape": list(x.shape),
        "result_strides": strides,
        "result_offset": offset,
        "first_values": values,
    }


def main(count=800, seed=1, path=pathlib.Path(__file__).with_name("recorded.jsonl")):
    warnings.simplefilter("ignore")
    random.seed(int(seed))
    with open(path, "w") as out:
        for number in range(int(count)):
            case = record("numpy" if number % 3 == 2 else "torch")
            out.write(json.dumps(case, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
