"""Whole models, planned from their packages' source and run by PyTorch."""

import importlib
import json
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PACKAGES = ["timm==1.0.32", "torchvision==0.25.0", "transformers==5.3.0"]
# What those import, beside PyTorch and safetensors.
IMPORTS = ["huggingface_hub", "pillow", "pyyaml", "regex", "tokenizers==0.22.2", "typer"]

LLAMA_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "attention_dropout": 0.0,
    "attention_bias": False,
    "mlp_bias": False,
    "_attn_implementation": "eager",
}


@dataclass(frozen=True)
class Model:
    module: str
    call: str


MODELS = {
    "ViT-B": Model(
        "timm.models.vision_transformer",
        "VisionTransformer().eval()(torch.randn(1, 3, 224, 224))",
    ),
    "ResNet-50 in channels-last": Model(
        "torchvision.models.resnet",
        "ResNet(Bottleneck, [3, 4, 6, 3]).eval()"
        "(torch.randn(2, 3, 224, 224).to(memory_format=torch.channels_last))",
    ),
    "a layer of Llama 3 8B": Model(
        "transformers.models.llama.modeling_llama",
        "LlamaDecoderLayer(config, 0).eval()(torch.randn(1, 16, 4096),"
        " position_embeddings=(torch.randn(1, 16, 128), torch.randn(1, 16, 128)))",
    ),
}


def install_packages(folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, *IMPORTS], check=True)
    subprocess.run([*pip, "--no-deps", "--target", str(folder), *PACKAGES], check=True)
    (folder / "llama.json").write_text(json.dumps(LLAMA_8B))


def plan_command(name: str) -> str:
    model = MODELS[name]
    return (
        f"tenspect reshape-plan --code packages/{model.module.replace('.', '/')}.py"
        f" --ops {shlex.quote(model.call)} --let config=@packages/llama.json"
    )


def result_in_pytorch(name: str) -> dict[str, list[int]]:
    from types import SimpleNamespace

    sys.path.insert(0, "packages")
    model = MODELS[name]
    names = vars(importlib.import_module(model.module)) | {"config": SimpleNamespace(**LLAMA_8B)}
    result = eval(model.call, names)
    return {"shape": list(result.shape), "strides": list(result.stride())}
