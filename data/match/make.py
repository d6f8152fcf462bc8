"""Writes a small model, a port of it to GGUF, and a port with three faults.

Needs numpy, safetensors and gguf. Run it from any folder.
"""

from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).parent
LAYERS = 3
random = np.random.default_rng(15)


def normal(*shape):
    return (random.standard_normal(shape) * 0.05).astype(np.float16)


def write_gguf(name, tensors):
    writer = gguf.GGUFWriter(HERE / name, "llama")
    for key, values in tensors.items():
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        data = gguf.quantize(np.ascontiguousarray(values, np.float32), kind)
        writer.add_tensor(key, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


model = {"embed": normal(12, 32), "pooler.weight": normal(4, 32), "pooler.bias": normal(4)}
port = {"token_embd": np.pad(model["embed"], ((0, 4), (0, 0)))}
for n in range(LAYERS):
    q, k, v, norm = normal(16, 32), normal(8, 32), normal(8, 32), normal(32)
    model |= {f"h.{n}.q": q, f"h.{n}.k": k, f"h.{n}.v": v, f"h.{n}.norm": norm}
    port[f"blk.{n}.attn_q"] = q.reshape(2, 2, 4, 32).swapaxes(1, 2).reshape(16, 32)
    port[f"blk.{n}.attn_kv"] = np.concatenate([k, v])
    port[f"blk.{n}.norm"] = norm.astype(np.float32) + 1
save_file(model, HERE / "model.safetensors")
write_gguf("port.gguf", port)

port["blk.1.attn_q"] = model["h.1.q"]
port["blk.0.norm"], port["blk.2.norm"] = port["blk.2.norm"], port["blk.0.norm"]
write_gguf("faulty.gguf", port)
