"""Writes a sharded checkpoint as Hugging Face's libraries do: python make.py"""

import json
import os

import torch
from huggingface_hub import save_torch_state_dict

folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "model")
os.makedirs(folder, exist_ok=True)
state = {
    "embed.weight": torch.arange(6.0).reshape(2, 3),
    "layers.0.bias": torch.tensor([1.5, -2.0]),
    "head.weight": torch.ones(2, 2),
}
save_torch_state_dict(state, folder, max_shard_size=24)
with open(os.path.join(folder, "config.json"), "w") as file:
    print(json.dumps({"hidden_size": 3}), file=file)
