"""Random shapes, layouts and arguments, as the Python text that makes them."""

import math
import random
from collections.abc import Sequence
from typing import Any

DTYPES = {
    "float": ["float32"] * 6 + ["float64"],
    "any": ["float32"] * 4 + ["float64", "float16", "int64", "int64", "int32", "uint8", "bool"],
    "int": ["int64", "int64", "int32", "uint8", "bool"],
    "index": ["int64"],
    "complex": ["complex64", "complex128", "float32"],
}


def random_strides(rng: random.Random, shape: Sequence[int], reverses: bool = False) -> list[int]:
    """Row-major, channels-last or permuted; at times with gaps, repeats or odd unit strides."""
    order = list(range(len(shape)))
    kind = rng.random()
    if kind < 0.3 and len(shape) > 2:
        order = [0, *order[2:], 1]
    elif kind < 0.8:
        rng.shuffle(order)
    is_plain = rng.random() < 0.6
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        oddity = 1.0 if is_plain else rng.random()
        step *= 2 if oddity < 0.15 else 1
        strides[axis] = -step if reverses and rng.random() < 0.1 else step
        if 0.15 <= oddity < 0.3:
            strides[axis] = 0
        elif 0.3 <= oddity < 0.6 and shape[axis] == 1:
            strides[axis] = rng.choice([1, 2, 7, 100])
        else:
            step *= shape[axis]
    return strides


class Draw:
    """One trial's input `x`, of shape `s` and rank `r`, and arguments that suit it."""

    def __init__(self, rng: random.Random, ranks: range, dtypes: str, is_numpy: bool) -> None:
        self.rng, self.dtypes, self.is_numpy = rng, dtypes, is_numpy
        self.known = rng.random() < 0.5
        self.has_units = rng.random() < 0.5
        self.r = rng.choice(ranks)
        self.s = [self.n() for _ in range(self.r)]
        self.dtype = rng.choice(DTYPES[dtypes])

    def n(self) -> int:
        """An extent."""
        return 1 if self.has_units and self.rng.random() < 0.4 else self.rng.randint(2, 4)

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def i(self, least: int, most: int) -> int:
        return self.rng.randint(least, most)

    def flag(self) -> bool:
        return self.rng.random() < 0.5

    def d(self, extra: int = 0) -> int:
        """An axis, which may count from the end."""
        rank = max(self.r + extra, 1)
        return self.rng.randrange(-rank, rank)

    def ds(self, count: int | None = None) -> tuple[int, ...]:
        """Distinct axes."""
        count = self.i(min(1, self.r), self.r) if count is None else min(count, self.r)
        return tuple(axis - self.pick(0, self.r) for axis in self.rng.sample(range(self.r), count))

    def t(self, shape: Sequence[int] | None = None, dtype: str | None = None) -> str:
        """A tensor in a random layout; by default of the shape and dtype of `x`."""
        shape = list(self.s if shape is None else shape)
        strides = random_strides(self.rng, shape, self.is_numpy)
        dtype = dtype or self.dtype
        rest = f",'{dtype}'" * (dtype != "float32") + ",known=1" * self.known
        return f"{'A' if self.is_numpy else 'T'}({shape},{strides}{rest})".replace(" ", "")

    def b(self, dtype: str | None = None) -> str:
        """A tensor that broadcasts to `x`, at times of another dtype."""
        shape = self.s
        if self.flag():
            shape = [self.pick(extent, extent, 1) for extent in shape[self.i(0, self.r) :]]
        return self.t(shape, dtype or self.pick(self.dtype, self.pick(*DTYPES[self.dtypes])))

    def operand(self) -> str:
        return self.pick(self.b(), self.b(), self.b(), "2", "0.5")

    def zeros(self, shape: Sequence[int]) -> str:
        """Indices that are valid on any axis."""
        return f"{self.t(shape, 'int64')}*0" if self.known else self.t(shape, "int64")

    def resized(self, axis: int, extent: int | None = None) -> list[int]:
        shape = list(self.s)
        shape[axis] = self.n() if extent is None else extent
        return shape

    def reshaped(self) -> tuple[int, ...]:
        """A shape of as many elements, at times with a -1."""
        factors = [part for n in self.s for part in ([2, 2] if n == 4 and self.flag() else [n])]
        shape: list[int] = []
        while factors:
            taken = self.pick(0, 1, 1, 1, 2, 3)
            shape.append(math.prod(factors[:taken]))
            factors = factors[taken:]
        if shape and self.flag():
            shape[self.rng.randrange(len(shape))] = -1
        return tuple(shape)

    def index(self) -> str:
        """What stands between the brackets of `x[...]`."""
        count = self.n()
        items = []
        for extent in self.s[: self.i(0, self.r)]:
            choices = [":", ":", "1:", "::2", ":-1", "0", "-1", "None, :"]
            choices += [self.zeros([count]), self.zeros([self.n(), count]), str([0] * count)]
            choices += [f"{'np' if self.is_numpy else 'torch'}.arange({extent}) < 1"]
            items.append(self.pick(*choices, self.pick("::-1", "True, :", "5", ":")))
        if self.i(0, 3) == 0:
            items.insert(self.pick(0, len(items), len(items)), "...")
        return ", ".join(items) or "()"

    def equation(self) -> str:
        """The arguments of `einsum`."""
        extents = dict(zip("bhijkd", self.s + [self.n() for _ in range(6)]))
        terms = ["".join(extents)[: self.r]]
        for _ in range(self.pick(0, 1, 1, 1, 1, 2)):
            terms.append("".join(self.rng.sample(list(extents), self.i(1, 4))))
        operands = ["x"] + [self.t([extents[label] for label in term]) for term in terms[1:]]
        if self.i(0, 7) == 0:
            terms.append("dd")
            operands.append(self.t([extents["d"]] * 2))
        labels = sorted(set("".join(terms)))
        kept = self.rng.sample(labels, self.pick(len(labels), self.i(0, len(labels))))
        equation = ",".join(terms) + self.pick("", *["->" + "".join(kept)] * 5)
        return f"'{equation.replace('b', self.pick('b', 'b', '...'))}', {', '.join(operands)}"

    def pattern(self, kind: str) -> str:
        """An einops pattern, and the extents that it needs."""
        left, extents = [], ""
        for name, extent in zip("abcde", self.s):
            splits = extent == 4 and self.flag()
            left.append(f"({name} {name}2)" if splits else name)
            extents += f", {name}=2" * splits
        names = " ".join(left).replace("(", "").replace(")", "").split()
        if kind == "repeat":
            names.append("n")
            extents += f", n={self.n()}"
        self.rng.shuffle(names)
        right = []
        names = names[kind == "reduce" :]
        while names:
            taken = self.pick(0, 1, 1, 1, 1, 2, 2)
            right.append(names[0] if taken == 1 else f"({' '.join(names[:taken])})")
            names = names[taken:]
        reduction = f", '{self.pick('sum', 'mean', 'max', 'prod')}'" * (kind == "reduce")
        return f"'{' '.join(left)} -> {' '.join(right)}'{reduction}{extents}"
