"""Writes a tensor of each dtype that safetensors takes from PyTorch. Needs both."""

from pathlib import Path

import torch
from safetensors.torch import save_file

here = Path(__file__).parent

NAMES = """int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
complex64 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu""".split()

powers = torch.tensor([[1.0, 2.0, 4.0], [8.0, 16.0, 32.0]])
tensors = {name: powers.to(getattr(torch, name), copy=True) for name in NAMES}
tensors["bool"] = powers > 4
codes = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8)  # 0.5, 1, 6, -6
tensors["float4_e2m1fn"] = codes.view(torch.float4_e2m1fn_x2)
tensors["scalar"] = torch.tensor(2.5)
tensors["empty"] = torch.zeros(0, 3)
save_file(tensors, here / "dtypes.safetensors", metadata={"format": "pt"})
