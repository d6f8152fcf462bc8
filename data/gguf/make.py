"""Writes the GGUF samples with the gguf package: python make.py"""

import os

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

os.chdir(os.path.dirname(os.path.abspath(__file__)))
random = np.random.default_rng(0)

# Where each block has float16 scales.
SCALES = {
    Type.Q4_0: [0],
    Type.Q4_1: [0, 2],
    Type.Q5_0: [0],
    Type.Q5_1: [0, 2],
    Type.Q8_0: [0],
    Type.Q2_K: [80, 82],
    Type.Q3_K: [108],
    Type.Q4_K: [0, 2],
    Type.Q5_K: [0, 2],
    Type.Q6_K: [208],
    Type.IQ4_NL: [0],
    Type.IQ4_XS: [0],
    Type.MXFP4: [],
    Type.NVFP4: [],
    Type.TQ1_0: [52],
    Type.TQ2_0: [64],
    Type.IQ1_S: [0],
    Type.IQ1_M: [],
    Type.IQ2_XXS: [0],
    Type.IQ2_XS: [0],
    Type.IQ2_S: [0],
    Type.IQ3_XXS: [0],
    Type.IQ3_S: [0],
}
# Where it has other fields wider than a byte, and their size, as ggml reads them.
WORDS = {
    Type.Q5_0: ([2], 4),
    Type.Q5_1: ([4], 4),
    Type.IQ4_XS: ([2], 2),
    Type.IQ1_S: (range(34, 50, 2), 2),
    Type.IQ1_M: (range(48, 56, 2), 2),
    Type.IQ2_XXS: (range(6, 66, 8), 4),
    Type.IQ2_XS: (range(2, 66, 2), 2),
    Type.IQ3_XXS: (range(66, 98, 4), 4),
}


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_blocks(kind, elements):
    block_elements, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    return random.integers(0, 256, (elements // block_elements, block_bytes), dtype=np.uint8)


def checksum_of_many_blocks(kind):
    """Of enough blocks to meet every point of a grid. dequantise_test.cpp makes the same bytes."""
    mixed = np.arange(768 * gguf.GGML_QUANT_SIZES[kind][1], dtype=np.uint64) * 0x9E3779B97F4A7C15
    blocks = ((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15 >> 56).astype(np.uint8)
    with np.errstate(all="ignore"):
        values = gguf.quants.dequantize(blocks, kind).astype(np.float32)
    bits = np.where(np.isnan(values), 1, values.view(np.uint32)).astype(np.uint64)
    return int((bits * np.arange(1, bits.size + 1, dtype=np.uint64)).sum() >> 1)


def blocks_with_answers():
    """NAME holds random blocks, and NAME.values what the package decodes them to."""
    little = gguf.GGUFWriter("blocks.gguf", "test")
    big = gguf.GGUFWriter("blocks_big_endian.gguf", "test", endianess=gguf.GGUFEndian.BIG)
    for kind, scales in SCALES.items():
        blocks = random_blocks(kind, 768)
        if kind == Type.MXFP4:
            blocks[:5, 0] = [0, 1, 2, 254, 255]
        elif kind == Type.NVFP4:
            blocks[:6, 0] = [0, 1, 7, 8, 0x7F, 0xFF]
        elif kind == Type.IQ1_M:  # finite
            blocks[:, 55] &= 0xBF
        elif len(blocks) > 3:  # zeros, subnormals, the largest, infinity and NaN
            edges = np.array([0, 0x8000, 1, 0x83FF, 0x400, 0x7BFF, 0xFC00, 0x7E00], "<u2")
            blocks[:8, :2] = edges.view(np.uint8).reshape(8, 2)
        else:  # finite, so that no block is wasted
            blocks[:, [at + 1 for at in scales]] &= 0xBF
        name = kind.name.lower()
        with np.errstate(all="ignore"):
            values = gguf.quants.dequantize(blocks.reshape(3, -1), kind)
        little.add_tensor(name, blocks.reshape(3, -1), raw_dtype=kind)
        little.add_tensor(name + ".values", values)
        little.add_uint64(name, checksum_of_many_blocks(kind))
        # The package swaps the scales of only some types, so the rest follow ggml's structs.
        swapped = blocks.copy()
        places, size = WORDS.get(kind, ([], 0))
        for at, width in [(at, 2) for at in scales] + [(at, size) for at in places]:
            swapped[:, at : at + width] = blocks[:, at : at + width][:, ::-1]
        big.add_tensor(name, swapped.reshape(3, -1), raw_dtype=kind)
    finish(little)
    finish(big)


def every_type():
    """One row of 256 elements for each type; the metadata has its size in bytes."""
    writer = gguf.GGUFWriter("types.gguf", "test")
    for kind in Type:
        if kind != Type.Q8_1:  # The package's size for it is not ggml's.
            row = np.zeros_like(random_blocks(kind, 256)).reshape(1, -1)
            writer.add_tensor(kind.name.lower(), row, raw_dtype=kind)
            writer.add_uint32(kind.name.lower(), row.size)
    finish(writer)


def small_model(path, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    if "split_max_tensors" not in options:
        writer.add_custom_alignment(64)
    writer.add_name("tiny")
    writer.add_int8("test.int8", -8)
    writer.add_uint16("test.uint16", 65535)
    writer.add_uint64("test.uint64", 2**64 - 1)
    writer.add_float32("test.float32", 0.5)
    writer.add_bool("test.bool", True)
    writer.add_array("test.nested", [[1, 2], [3]])
    writer.add_token_list(["a", "b", "\u00e9"])
    writer.add_tensor("token_embd.weight", np.arange(6, dtype=np.float16).reshape(2, 3))
    writer.add_tensor("output_norm.weight", np.array([1.5, -2], np.float32))
    writer.add_tensor("positions", np.array([-1, 2**40], np.int64))
    if "endianess" not in options:
        values = np.linspace(-1, 1, 128, dtype=np.float32).reshape(2, 64)
        quantised = gguf.quants.quantize(values, Type.Q8_0)
        writer.add_tensor("output.weight", quantised, raw_dtype=Type.Q8_0)
    finish(writer)


blocks_with_answers()
every_type()
small_model("model.gguf")
small_model("big_endian.gguf", endianess=gguf.GGUFEndian.BIG)
os.makedirs("split", exist_ok=True)
small_model("split/model.gguf", split_max_tensors=2, small_first_shard=True)
