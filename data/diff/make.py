"""Writes the samples for diff and check, and records what numpy.isclose answers.

Needs numpy, ml_dtypes, safetensors, gguf and torch. Run it from any folder.
"""

from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import torch
from safetensors.numpy import save_file

HERE = Path(__file__).parent
random = np.random.default_rng(6)


def normal(*shape, scale=1.0):
    return (random.standard_normal(shape) * scale).astype(np.float32)


def interleaved(weight, heads):
    """Pairs the rows of each head's two halves, as a rotary-embedding conversion does."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def write_port():
    """A reference dump, and a port of it with a different mistake in most tensors."""
    reference = {
        "attn.out": normal(8, 8),
        "attn.query": normal(16, 8),
        "embed": normal(10, 8),
        "logits": normal(4, 16),
        "mlp.bias": normal(8),
        "mlp.weight": normal(12, 8),
        "norm.weight": normal(8, scale=0.1),
    }
    port = {name: values.copy() for name, values in reference.items()}
    port["attn.out"] = reference["attn.out"].T.copy()
    port["attn.query"] = interleaved(reference["attn.query"], heads=2)
    port["logits"][:, -3:] = 0
    port["mlp.weight"] = reference["mlp.weight"].astype(ml_dtypes.bfloat16).astype(np.float32)
    port["norm.weight"] += 1
    save_file(reference, HERE / "reference.safetensors")
    np.savez(HERE / "port.npz", **port)

    wrapped = {"module." + name: values for name, values in reference.items()}
    save_file(wrapped, HERE / "wrapped.safetensors")

    broken = {name: values.copy() for name, values in reference.items() if name != "mlp.bias"}
    broken["logits"][2, 5] = np.nan
    broken["embed"] = normal(10, 6)
    save_file(broken, HERE / "broken.safetensors")


def write_quantised():
    weights = {"attn_k": normal(32, 64, scale=0.02), "attn_q": normal(32, 64, scale=0.02)}
    save_file(weights, HERE / "attention.safetensors")
    weights["attn_q"] = interleaved(weights["attn_q"], heads=4)
    writer = gguf.GGUFWriter(HERE / "attention_q8_0.gguf", "llama")
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    for name, values in weights.items():
        writer.add_tensor(name, gguf.quantize(values, q8_0), raw_dtype=q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def boundary_cases(dtype):
    """Actual values on the edge of the tolerance, and one step to each side of it."""
    scales = [1e-25, 1e-3, 1.0, 1e30] + ([1e-300, 1e300] if dtype == np.float64 else [])
    for rtol, atol in [(1e-5, 1e-8), (0.1, 0.0), (0.0, 0.25), (1 / 3, 0.1), (0.5, 0.0)]:
        for scale in scales:
            expected = dtype(random.standard_normal() * scale)
            for sign in (-1, 1):
                edge = dtype(float(expected) + sign * (atol + rtol * abs(float(expected))))
                for toward in (-np.inf, edge, np.inf):
                    yield rtol, atol, expected, np.nextafter(edge, dtype(toward))
    largest = np.finfo(dtype).max
    special = [np.nan, np.inf, -np.inf, -0.0, largest, -largest]
    for expected in special:
        for actual in special + [0.0]:
            yield 0.5, 1.0, dtype(expected), dtype(actual)


def write_isclose():
    lines = ["dtype rtol atol expected actual isclose"]
    for dtype in (np.float32, np.float64):
        for rtol, atol, expected, actual in boundary_cases(dtype):
            expected, actual = float(expected), float(actual)
            with np.errstate(all="ignore"):
                close = np.isclose(actual, expected, rtol, atol, equal_nan=True)
            lines.append(f"{dtype.__name__} {rtol!r} {atol!r} {expected!r} {actual!r} {int(close)}")
    (HERE / "isclose.txt").write_text("\n".join(lines) + "\n")


def write_run():
    """Two checkpoints of a run in which layer 0 is frozen, and a row of a moment turns NaN."""
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    model = torch.nn.ModuleDict({"layers": layers})
    layers[0].requires_grad_(False)
    optimiser = torch.optim.Adam(model.named_parameters(), lr=0.01)
    for step in (100, 200):
        layers(torch.randn(4, 3)).square().sum().backward()
        optimiser.step()
        state = optimiser.state_dict()
        if step == 200:
            state["state"][2]["exp_avg_sq"][1] = torch.nan
        folder = HERE / "run" / f"step-{step}"
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(state, folder.parent / f"named-{step}.pt")
        del state["param_groups"][0]["param_names"]
        torch.save(state, folder / "optimizer.pt")
        weights = {name: values.numpy() for name, values in model.state_dict().items()}
        save_file(weights, folder / "model.safetensors")
        (folder / "config.json").write_text('{"model_type": "toy"}\n')


write_port()
write_quantised()
write_isclose()
write_run()
