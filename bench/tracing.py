"""`tracing.py RUNS` prints what `trace` and `record` add to a model's run, as JSON."""

import contextlib
import json
import os
import statistics
import sys
import time

import tenspect
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        qkv = self.qkv(self.norm(x)).view(*x.shape[:2], 3, self.heads, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1)
        x = x + self.out((weights @ v).transpose(1, 2).reshape(x.shape))
        return x + self.mlp(x)


def seconds_of(model, inputs, watching):
    start = time.perf_counter()
    with torch.no_grad(), watching:
        for x in inputs:
            model(x)
    return time.perf_counter() - start


def row_of(model, inputs, watch, runs):
    """The two alternate, and the first pair warms up."""
    pairs = [
        [seconds_of(model, inputs, each()) for each in (watch, contextlib.nullcontext)]
        for _ in range(runs + 1)
    ]
    return dict(zip(("seconds", "plain_seconds"), map(statistics.median, zip(*pairs[1:]))))


def main(runs):
    torch.manual_seed(0)
    large, tiny = (nn.Sequential(*[Block(width, 12) for _ in range(12)]) for width in (768, 24))
    image, path = [torch.randn(1, 197, 768)], "recorded.safetensors"
    with tenspect.trace() as trace:
        tiny(torch.randn(1, 8, 24))
    if [site["times"] for site in trace.json["sites"]] != [12]:
        raise SystemExit("the trace misses the blocks' copies")
    jobs = {
        "trace, 12 blocks of ViT-B on one image": (large, image, tenspect.trace),
        "trace, 12 tiny blocks, 100 times": (tiny, [torch.randn(1, 8, 24)] * 100, tenspect.trace),
        "trace, 12 tiny blocks, on 100 lengths": (
            tiny,
            [torch.randn(1, 2 + length, 24) for length in range(100)],
            tenspect.trace,
        ),
        "record, 12 blocks of ViT-B on one image": (
            large,
            image,
            lambda: tenspect.record(large, path),
        ),
    }
    print(json.dumps({name: row_of(*job, runs) for name, job in jobs.items()}))
    os.remove(path)


if __name__ == "__main__":
    main(int(sys.argv[1]))
