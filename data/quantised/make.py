"""Quantises tiny models with each scheme's own library, and records the values that it gives back.

python make.py [WRITER...], with these on the path: auto-gptq 0.7.1, auto-round 0.16.1,
autoawq 0.2.9, bitsandbytes 0.51.0, compressed-tensors 0.21.0, mlx 0.32.5, nvidia-modelopt 0.47.0,
onnxruntime 1.32.0, transformers 5.3.0 and triton. It needs no GPU.

recorded.npz has FOLDER/NAME for each weight, and original/SHAPE for what it was quantised from.
"""

import importlib.util
import json
import os
import sys
import types

import numpy as np
import torch
from safetensors.torch import load_file, save_file

os.chdir(os.path.dirname(os.path.abspath(__file__)))
torch.set_grad_enabled(False)
recorded = dict(np.load("recorded.npz")) if sys.argv[1:] else {}


def without_init(*packages):
    """Lets a module be imported without its packages, which would load CUDA or whole toolkits."""
    for name in packages:
        sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))


def original(*shape):
    """Rows and columns differ in size, so that a scale from the wrong group shows."""
    random = np.random.default_rng(shape)
    sizes = random.uniform(0.5, 2, shape[-1]) * random.uniform(0.5, 2, (*shape[:-1], 1))
    weight = torch.tensor(0.05 * random.normal(size=shape) * sizes).bfloat16().half()
    recorded["original/" + "x".join(map(str, shape))] = weight.numpy()
    return weight.float()


def linear(outputs, inputs):
    layer = torch.nn.Linear(inputs, outputs, bias=False)
    layer.weight.data = original(outputs, inputs)
    return layer


def write(folder, layers, config, key="quantization_config"):
    """`layers` maps each weight's name to its stored tensors and its library's values."""
    os.makedirs(folder, exist_ok=True)
    tensors = {}
    for name, (stored, values) in layers.items():
        tensors |= {part: tensor.contiguous().clone() for part, tensor in stored.items()}
        recorded[f"{folder}/{name}"] = np.ascontiguousarray(values.float().numpy())
    save_file(tensors, f"{folder}/model.safetensors")
    with open(f"{folder}/config.json", "w") as file:
        print(json.dumps({key: config}), file=file)


def under(layer, stored):
    return {f"{layer}.{name}": tensor for name, tensor in stored.items()}


def fp8():
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    for folder, block, shape in [("fp8", [128, 128], (130, 20)), ("fp8_ragged", [16, 8], (36, 21))]:
        settings = types.SimpleNamespace(weight_block_size=block)
        owner = types.SimpleNamespace(quantization_config=settings)
        # It takes whole blocks only, and zeros change no scale.
        padding = (0, -shape[1] % block[1], 0, -shape[0] % block[0])
        weight = torch.nn.functional.pad(original(*shape), padding)
        stored = Fp8Quantize(owner).convert({"a.weight": [weight]})
        parts = {"weight$": [stored["a.weight"].float()]}
        parts["weight_scale_inv"] = [stored["a.weight_scale_inv"]]
        values = Fp8Dequantize(owner).convert(parts, "w")["w"][: shape[0], : shape[1]]
        stored["a.weight"] = stored["a.weight"][: shape[0], : shape[1]]
        config = {"quant_method": "fp8", "weight_block_size": block}
        write(folder, {"a.weight": (stored, values)}, config)


def gpt_oss():
    from compressed_tensors.compressors.nvfp4.helpers import pack_fp4_to_uint8
    from compressed_tensors.quantization.quant_args import FP4_E2M1_DATA
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    # transformers quantises only on a GPU, so the codes are chosen here.
    groups = original(2, 32, 32).transpose(1, 2).reshape(2, 32, 1, 32)
    exponents = groups.abs().amax(-1).log2().floor() - 2
    levels = FP4_E2M1_DATA.cast_to_fp4((groups / 2 ** exponents[..., None]).clamp(-6, 6))
    blocks = pack_fp4_to_uint8(levels.reshape(64, 32)).reshape(2, 32, 1, 16)
    scales = (exponents + 127).to(torch.uint8)
    values = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    stored = {"down_proj_blocks": blocks, "down_proj_scales": scales}
    stored["down_proj_bias"] = torch.ones(2, 32)
    write("gpt_oss", {"down_proj": (stored, values)}, {"quant_method": "mxfp4"})


def gptq_rounded(bits, group_size, symmetric, act_order):
    """Runs the GPTQ algorithm on inputs that are a little correlated, as a model's are."""
    without_init("auto_gptq", "auto_gptq.quantization", "auto_gptq.nn_modules")
    without_init("auto_gptq.nn_modules.qlinear")
    from auto_gptq.quantization.gptq import GPTQ

    torch.cuda.synchronize = lambda: None
    torch.manual_seed(0)
    layer = linear(32, 96)
    solver = GPTQ(layer)
    solver.quantizer.configure(bits, perchannel=True, sym=symmetric, mse=False)
    solver.add_batch(torch.randn(1, 512, 96) @ (torch.eye(96) + 0.05 * torch.randn(96, 96)), None)
    return layer, *solver.fasterquant(group_size=group_size, actorder=act_order)


def gptq_folder(folder, packer, bits, group_size, symmetric, act_order=False, **config):
    layer, scales, zeros, g_idx = gptq_rounded(bits, group_size, symmetric, act_order)
    packed = packer()(bits, group_size, 96, 32, False)
    packed.device = "cpu"  # auto-round expects its exporter to set this.
    packed.pack(layer, scales, zeros, g_idx)
    packed.scales = packed.scales.half().float()
    values = packed(torch.eye(96)).T
    stored = {"qweight": packed.qweight, "qzeros": packed.qzeros, "scales": packed.scales.half()}
    config |= {"quant_method": "gptq", "bits": bits, "group_size": group_size}
    config |= {"sym": symmetric, "desc_act": act_order}
    write(folder, {"a.weight": (under("a", stored | {"g_idx": g_idx}), values)}, config)


def gptq():
    def version1():
        from auto_gptq.nn_modules.qlinear.qlinear_cuda import QuantLinear

        return QuantLinear

    def version2():
        without_init("auto_round", "auto_round.utils")
        sys.modules["auto_round.utils"].get_packing_device = lambda _: "cpu"
        from auto_round_extension.torch.qlinear_torch import QuantLinear

        return QuantLinear

    gptq_folder("gptq_2bit", version1, 2, -1, True)
    gptq_folder("gptq_3bit", version1, 3, 64, False)
    gptq_folder("gptq_act_order", version1, 4, 32, False, act_order=True)
    gptq_folder("gptq_8bit", version1, 8, 32, True)
    gptq_folder("gptq_v2", version2, 4, 32, True, checkpoint_format="gptq_v2")
    # As AutoGPTQ itself saves a model.
    torch.save(load_file("gptq_8bit/model.safetensors"), "gptq_8bit/pytorch_model.bin")
    with open("gptq_8bit/quantize_config.json", "w") as file:
        print(json.dumps({"bits": 8, "group_size": 32, "desc_act": False}), file=file)
    os.remove("gptq_8bit/model.safetensors")
    with open("gptq_8bit/config.json", "w") as file:
        print(json.dumps({"model_type": "llama"}), file=file)


def awq():
    without_init("awq", "awq.modules", "awq.modules.linear")
    from awq.modules.linear.gemm import WQLinear_GEMM
    from awq.utils.packing_utils import dequantize_gemm

    layer = linear(32, 96)
    groups = layer.weight.reshape(32, 3, 32)
    scales = ((groups.amax(-1) - groups.amin(-1)) / 15).half().float()
    zeros = (-groups.amin(-1) / scales).round()
    codes = ((groups / scales[..., None]).round() + zeros[..., None]).clamp(0, 15)
    layer.weight.data = ((codes - zeros[..., None]) * scales[..., None]).reshape(32, 96)
    packed = WQLinear_GEMM.from_linear(layer, 4, 32, scales=scales.T, zeros=zeros.T)
    values = dequantize_gemm(packed.qweight, packed.qzeros, packed.scales.float(), 4, 32).T
    config = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"}
    write("awq", {"a.weight": (under("a", packed.state_dict()), values)}, config)


def bitsandbytes():
    import bitsandbytes as bnb

    def four_bits(name, shape, **options):
        codes, state = bnb.functional.quantize_4bit(original(*shape), blocksize=64, **options)
        stored = {name: codes} | under(name, state.as_dict(packed=True))
        return name, (stored, bnb.functional.dequantize_4bit(codes, state))

    layers = [
        four_bits("odd.weight", (7, 45), quant_type="nf4"),
        four_bits("fp4.weight", (16, 64), quant_type="fp4", quant_storage=torch.bfloat16),
        four_bits("nested.weight", (32, 96), quant_type="nf4", compress_statistics=True),
    ]
    write("bitsandbytes_4bit", dict(layers), {"quant_method": "bitsandbytes"})
    layer = bnb.nn.Linear8bitLt(64, 16, bias=False, has_fp16_weights=False)
    layer.load_state_dict({"weight": original(16, 64).half()})
    stored = layer.to("cpu").state_dict()
    values = bnb.functional.int8_vectorwise_dequant(stored["weight"], stored["SCB"])
    config = {"quant_method": "bitsandbytes"}
    write("bitsandbytes_8bit", {"a.weight": (under("a", stored), values)}, config)


def compressed_folder(folder, groups):
    """`groups` maps each layer to its shape, format and settings."""
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    layers, config_groups = {}, {}
    for layer, (shape, form, settings) in groups.items():
        arguments = QuantizationArgs(**settings)
        scheme = QuantizationScheme(targets=[layer], weights=arguments, format=form)
        weight = original(*shape)
        rows, columns = {
            "tensor": shape,
            "channel": (1, shape[1]),
            "block": arguments.block_structure,
        }.get(arguments.strategy, (1, arguments.group_size))
        blocks = weight.reshape(shape[0] // rows, rows, shape[1] // columns, columns)
        low, high = blocks.amin((1, 3)), blocks.amax((1, 3))
        state = {"weight": weight}
        if arguments.strategy == "tensor":
            low, high = low[0], high[0]
        if arguments.strategy == "tensor_group":
            state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
        state["weight_scale"], state["weight_zero_point"] = calculate_qparams(
            low, high, arguments, global_scale=state.get("weight_global_scale")
        )
        compressor = BaseCompressor.get_value_from_registry(form)
        stored = compressor.compress(state, scheme)
        layers[f"{layer}.weight"] = (
            under(layer, stored),
            compressor.decompress(stored, scheme)["weight"],
        )
        config_groups[layer] = scheme.model_dump(mode="json", exclude_none=True)
    config = {"quant_method": "compressed-tensors", "format": "mixed-precision"}
    write(folder, layers, config | {"config_groups": config_groups, "transform_config": {}})


def compressed_tensors():
    def bytes_of(kind, strategy, **more):
        return (16, 64), f"{kind}-quantized", {"type": kind, "strategy": strategy, **more}

    def packed(shape, bits, **more):
        return shape, "pack-quantized", {"num_bits": bits, **more}

    compressed_folder(
        "compressed_8bit",
        {
            "tensor": bytes_of("float", "tensor"),
            "block": bytes_of("float", "block", block_structure=[8, 16]),
            "channel": bytes_of("int", "channel"),
            "asymmetric": bytes_of("int", "channel", symmetric=False),
        },
    )
    compressed_folder(
        "compressed_packed",
        {
            "four": packed((16, 64), 4, group_size=32),
            "three": packed((7, 45), 3, group_size=15, symmetric=False),
            "eight": packed((7, 45), 8, strategy="channel"),
        },
    )
    fp4 = {"type": "float", "num_bits": 4}
    nvfp4 = {"strategy": "tensor_group", "group_size": 16, "scale_dtype": torch.float8_e4m3fn}
    mxfp4 = {"strategy": "group", "group_size": 32, "scale_dtype": torch.uint8}
    compressed_folder(
        "compressed_fp4",
        {
            "nv": (
                (16, 64),
                "nvfp4-pack-quantized",
                fp4 | nvfp4 | {"zp_dtype": torch.float8_e4m3fn},
            ),
            "mx": ((16, 64), "mxfp4-pack-quantized", fp4 | mxfp4 | {"zp_dtype": torch.uint8}),
        },
    )


def modelopt():
    without_init("modelopt.torch", "modelopt.torch.quantization")
    without_init("modelopt.torch.quantization.qtensor", "modelopt.torch.quantization.backends")
    from modelopt.torch.quantization.qtensor.nvfp4_tensor import NVFP4QTensor

    codes, scale, scale_2 = NVFP4QTensor.quantize(original(16, 64), 16)
    values = codes.dequantize(
        torch.float32, scale=scale, double_scale=scale_2, block_sizes={-1: 16}
    )
    stored = {"weight": codes._quantized_data, "weight_scale": scale, "weight_scale_2": scale_2}
    stored["input_scale"] = torch.tensor(0.5)
    config = {"quant_method": "modelopt", "quant_algo": "NVFP4"}
    write("modelopt", {"a.weight": (under("a", stored), values)}, config)


def mlx():
    import mlx.core as mx

    config, layers = {"group_size": 64, "bits": 4}, {}
    for layer, shape, bits, group_size in [
        ("usual", (16, 64), 4, 64),
        ("experts", (2, 32, 32), 8, 32),
        *((f"bits{bits}", (4, 64), bits, 32) for bits in (2, 3, 5, 6)),
    ]:
        weight = mx.array(original(*shape).numpy()).astype(mx.bfloat16)
        words, scales, biases = mx.quantize(weight, group_size, bits)
        scales, biases = scales.astype(mx.float32), biases.astype(mx.float32)
        values = torch.tensor(np.array(mx.dequantize(words, scales, biases, group_size, bits)))
        stored = {"weight": torch.tensor(np.array(words))}
        stored["scales"] = torch.tensor(np.array(scales)).bfloat16()
        stored["biases"] = torch.tensor(np.array(biases)).bfloat16()
        layers[f"{layer}.weight"] = under(layer, stored), values
        if layer != "usual":
            config[layer] = {"group_size": group_size, "bits": bits}
    write("mlx", layers, config, "quantization")


def onnx_models():
    import onnx
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    def model(node, inputs, dtype=TensorProto.FLOAT):
        graph = helper.make_graph(
            [node],
            "graph",
            [helper.make_tensor_value_info("x", dtype, inputs)],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, [40, 7])],
            [numpy_helper.from_array(original(40, 7).numpy(), "W")],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)

    def record(folder, feed):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
        recorded[f"{folder}/W"] = session.run(None, {"x": feed})[0]

    def product():
        return model(helper.make_node("MatMul", ["x", "W"], ["y"], "product"), [40, 40])

    identity = np.eye(40, dtype=np.float32)
    lookup = model(helper.make_node("Gather", ["W", "x"], ["y"], "rows"), [40], TensorProto.INT64)
    for folder, source, feed, options in [
        ("onnx_uint8", product(), identity, {"weight_type": QuantType.QUInt8}),
        ("onnx_per_channel", product(), identity, {"per_channel": True}),
        ("onnx_embedding", lookup, np.arange(40), {}),
    ]:
        os.makedirs(folder, exist_ok=True)
        quantize_dynamic(source, f"{folder}/model.onnx", **options)
        record(folder, feed)
    for folder, options in [
        ("onnx_4bit", {}),
        ("onnx_8bit", {"bits": 8, "is_symmetric": True}),
        ("onnx_blocks", {"quant_format": QuantFormat.QDQ}),
        ("onnx_signed_blocks", {"quant_format": QuantFormat.QDQ, "is_symmetric": True}),
    ]:
        os.makedirs(folder, exist_ok=True)
        quantiser = MatMulNBitsQuantizer(product(), block_size=16, **options)
        quantiser.process()
        onnx.save(quantiser.model.model, f"{folder}/model.onnx")
        record(folder, identity)


def onnx_nodes():
    """Nodes that other tools write, under names that say nothing, and a tied embedding."""
    import onnx
    from onnx import helper, numpy_helper
    from onnx.reference import ReferenceEvaluator

    random = np.random.default_rng(0)
    tensors, nodes = {}, []
    for name, dtype, grid, attributes in [
        ("kernel", np.int8, (2,), {"axis": 0}),
        ("middle", np.uint8, (5,), {}),
        ("blocks", np.int8, (2, 2, 3), {"axis": -2, "block_size": 4}),
        ("last", np.uint8, (2, 5, 2), {"axis": 2, "block_size": 2}),
        ("bias", np.int32, (), {}),
    ]:
        tensors[name] = random.integers(0, 100, (2, 5, 3)).astype(dtype)
        tensors[name + "1"] = random.uniform(0.5, 1, grid).astype(np.float32)
        tensors[name + "2"] = random.integers(0, 1 if name == "bias" else 100, grid).astype(dtype)
        inputs = [name, name + "1", name + "2"]
        nodes.append(helper.make_node("DequantizeLinear", inputs, [name + ".out"], **attributes))
    tied = {"tied": np.float32([2, 6]), "tied_quantized": np.uint8([2, 4])}
    tensors |= tied | {"tied_scale": np.float32(2), "tied_zero_point": np.uint8(1)}
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in tensors.items()]
    graph = helper.make_graph(nodes, "graph", [], outputs, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    os.makedirs("onnx_nodes", exist_ok=True)
    onnx.save(model, "onnx_nodes/model.onnx")
    values = dict(zip((node.input[0] for node in nodes), ReferenceEvaluator(model).run(None, {})))
    np.savez("onnx_nodes/values.npz", **values, tied=tied["tied"], tied_quantized=tied["tied"])


WRITERS = [fp8, gpt_oss, gptq, awq, bitsandbytes, compressed_tensors, modelopt, mlx]
WRITERS += [onnx_models, onnx_nodes]
for writer in WRITERS:
    if writer.__name__ in sys.argv[1:] or not sys.argv[1:]:
        writer()
np.savez_compressed("recorded.npz", **dict(sorted(recorded.items())))
