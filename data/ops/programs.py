"""Writes random programs of layout ops, arithmetic, products, joins, casts, layers and loops."""

import random
from collections.abc import Callable
from typing import Any

import oracle
import torch
from draws import Draw

MOST_ELEMENTS = 4000

# Each is an f-string over a `Draw` whose shape is that of the variable `x`. `y` is any variable.
EXPRESSIONS = [
    "{x}.permute({ds(r)})",
    "{x}.transpose({d()}, {d()})",
    "{x}.transpose(-1, -2).contiguous()",
    "{x}.reshape({reshaped()})",
    "{x}.reshape({x}.size(0), -1)",
    "{x}.view({reshaped()})",
    "{x}.flatten({d()})",
    "{x}.unsqueeze({d(1)})",
    "{x}.squeeze({d()})",
    "{x}.unflatten({d()}, (-1, 2))",
    "{x}[{index()}]",
    "{x}.chunk(2, {d()})[-1]",
    "{x}.unbind({d()})[0]",
    "{x}.expand(2, *{x}.shape)",
    "{x}.flip({d()})",
    "{x}.clone()",
    "{x} {pick(*'+-*/')} {pick(y, y, b('float32'), 2)}",
    "{y} * {x}.sigmoid()",
    "torch.where({x} > 0, {x}, {y})",
    "{x}.softmax({d()})",
    "{x}.mean({d()}, keepdim={flag()})",
    "{x} @ {pick(y, t([s[-1], n()]), x + '.transpose(-1, -2)')}",
    "torch.einsum('...ij,...kj->...ki', {x}, {x})",
    "F.scaled_dot_product_attention({x}, {x}, {x})",
    "torch.{pick('cat', 'stack')}([{x}, {pick(x, y, t())}], {d()})",
    "{x}.{pick('double', 'half', 'long')}().float()",
    "{x}.to({y}.dtype)",
    "F.pad({x}, (1, {i(0, 1)}))",
    "{x}.roll(1, {d()})",
    "nn.Linear({s[-1]}, {n()})({x})",
    "nn.LayerNorm({s[-1]})({x})",
    "nn.Conv2d({s[1]}, {n()}, {pick(1, 3)}, padding=1)({x})",
    "nn.Conv1d({s[1]}, {n()}, 1)({x})",
    "nn.Sequential(nn.BatchNorm2d({s[1]}), nn.ReLU(), nn.AvgPool2d(1)).eval()({x})",
    "nn.Sequential(nn.GELU(), nn.Dropout(), nn.Flatten())({x})",
    "F.interpolate({x}, scale_factor=2)",
]

# These define `new`, with `E` and `G` for expressions in `v`, which has the shape of `x`.
STATEMENTS = [
    "{new} = {E}",
    "def make_{new}(v, w=None):\n  if w is None:\n    return {E}\n  return {G}\n"
    "{new} = make_{new}({x}{pick('', ', w=1')})",
    "{new} = {x}\nfor _ in range({i(1, 3)}):\n  v = {new}\n  {new} = {E}",
    "class Block_{new}(nn.Module):\n  def __init__(self, width):\n    super().__init__()\n"
    "    self.proj = nn.Linear(width, width)\n  def forward(self, v):\n"
    "    v = v + self.proj(v)\n    return {E}\n{new} = Block_{new}({s[-1]})({x})",
    "{new} = [{E} for v in ({x}, {x} * 2)][-1]",
    "{new} = {x} * 1\n{new} += {b('float32')}",
]

Fill = Callable[..., str]


def next_statement(rng: random.Random, names: dict[str, Any], count: int, fill: Fill) -> str:
    x, y = f"v{max(count - rng.choice([1, 1, 1, 2]), 0)}", f"v{rng.randrange(count)}"
    draw = Draw(rng, range(1), "float", is_numpy=False)
    draw.s, draw.r, draw.dtype, draw.known = list(names[x].shape), names[x].ndim, "float32", False
    template = STATEMENTS[0] if rng.random() < 0.7 else rng.choice(STATEMENTS)
    subject = x if template is STATEMENTS[0] else "v"
    first, second = (fill(rng.choice(EXPRESSIONS), draw, x=subject, y=y) for _ in "EG")
    return fill(template, draw, x=x, new=f"v{count}", E=first, G=second)


def random_program(rng: random.Random, fill: Fill) -> str:
    """Statements are kept if PyTorch runs them. One refused `view` in five ends the program."""
    draw = Draw(rng, range(2, 6), "float", is_numpy=False)
    statements = [f"v0 = {draw.t(dtype='float32')}"]
    names = oracle.namespace()
    oracle.run(statements[0], names)
    length = rng.randint(4, 10)
    while len(statements) < length:
        statement = ""
        try:
            statement = next_statement(rng, names, len(statements), fill)
            oracle.run(statement, names)
        except Exception as error:
            if "view size is not compatible" in str(error) and rng.random() < 0.2:
                return "\n".join([*statements, statement])
            continue
        made: torch.Tensor = names[f"v{len(statements)}"]
        if 0 < made.numel() <= MOST_ELEMENTS and made.ndim <= 6:
            statements.append(statement)
    return "\n".join([*statements, ", ".join(f"v{i}" for i in range(length)[-3:])])
