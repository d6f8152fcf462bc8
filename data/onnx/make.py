"""Writes the ONNX samples with the onnx package: python make.py"""

import os

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

os.chdir(os.path.dirname(os.path.abspath(__file__)))


def floats(values, name=""):
    return numpy_helper.from_array(np.array(values, np.float32), name)


def graph(nodes=(), initializers=(), **more):
    return helper.make_graph(list(nodes), "graph", [], [], list(initializers), **more)


def model(main_graph, **more):
    return helper.make_model(
        main_graph,
        producer_name="make.py",
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 21)],
        **more,
    )


def constant(output, **value):
    return helper.make_node("Constant", [], [output], **value)


def every_type():
    """NAME.raw and NAME.listed hold the same values, and NAME.values has them as float64."""
    tensors = []
    for kind in range(1, TensorProto.FLOAT6E3M2 + 1):
        if kind == TensorProto.STRING:
            continue
        dtype = helper.tensor_dtype_to_np_dtype(kind)
        is_float6 = dtype.name.startswith("float6_")
        is_signed = not dtype.name.startswith(("uint", "bool", "float8_e8"))
        values = [1, -2, 0, -1, 1] if is_signed else [1, 2, 1, 2, 2]
        array = np.array(values[:4] if is_float6 else values).astype(dtype)
        if dtype.kind == "c":
            array = array * dtype.type(3 + 4j)
        numbers = np.abs(array) if dtype.kind == "c" else array
        tensors.append(numpy_helper.from_array(array, dtype.name + ".raw"))
        tensors.append(numpy_helper.from_array(numbers.astype(np.float64), dtype.name + ".values"))
        if not is_float6:
            tensors.append(helper.make_tensor(dtype.name + ".listed", kind, array.shape, array))
    onnx.save(model(graph(initializers=tensors)), "types.onnx")


def branches():
    def branch(bias, only):
        return graph([constant(only, value=floats([bias * 10]))], [floats([bias], "bias")])

    sparse = helper.make_sparse_tensor(
        floats([1, 2], "sparse"), numpy_helper.from_array(np.array([0, 5])), [2, 3]
    )
    nodes = [
        constant("scale", value=floats(0.5, "ignored")),
        constant("one_float", value_float=1.5),
        constant("floats", value_floats=[1.0, 2.0]),
        constant("one_int", value_int=-7),
        constant("ints", value_ints=[-1, 2**40]),
        constant("words", value_strings=["a", "b"]),
        helper.make_node("ConstantOfShape", ["ints"], ["filled"], value=floats([0])),
        helper.make_node("Custom", [], ["custom"], name="lookup", table=floats([7, 8])),
        helper.make_node(
            "If",
            ["c"],
            ["y"],
            name="choose",
            then_branch=branch(2, "only_then"),
            else_branch=branch(3, "only_else"),
        ),
    ]
    initializers = [
        floats([[0, 1, 2], [3, 4, 5]], "weight"),
        floats([1], "bias"),
        helper.make_tensor("labels", TensorProto.STRING, [2], [b"cat", b"dog"]),
    ]
    function = helper.make_function(
        "local", "Scale", [], ["scale"], [constant("scale", value=floats(4))], []
    )
    result = model(graph(nodes, initializers, sparse_initializer=[sparse]), functions=[function])
    helper.set_model_props(result, {"task": "test"})
    onnx.save(result, "branches.onnx")


def external():
    os.makedirs("external", exist_ok=True)
    if os.path.exists("external/weights.bin"):
        os.remove("external/weights.bin")
    tensors = [floats([[0, 1, 2], [3, 4, 5]], "weight"), floats([6, 7], "bias")]
    onnx.save(
        model(graph(initializers=tensors)),
        "external/model.onnx",
        save_as_external_data=True,
        location="weights.bin",
        size_threshold=0,
    )


def encoder():
    """Takes tokens as a text encoder does. Its scale is an input with a default."""
    value, tokens = helper.make_tensor_value_info, ["batch", "tokens"]
    nodes = [
        helper.make_node("Mul", ["input_ids", "attention_mask"], ["kept"]),
        helper.make_node("Gather", ["embedding", "kept"], ["rows"]),
        helper.make_node("Mul", ["rows", "scale"], ["hidden"]),
    ]
    inputs = [
        value("input_ids", TensorProto.INT64, tokens),
        value("attention_mask", TensorProto.INT64, tokens),
        value("scale", TensorProto.FLOAT, []),
    ]
    outputs = [value("hidden", TensorProto.FLOAT, [*tokens, 2])]
    weights = [floats([[0, 1], [2, 3]], "embedding"), floats(1, "scale")]
    result = model(helper.make_graph(nodes, "graph", inputs, outputs, weights))
    onnx.checker.check_model(result, full_check=True)
    onnx.save(result, "encoder.onnx")


every_type()
encoder()
branches()
external()
onnx.save_tensor(numpy_helper.from_array(np.array([[1, 2], [3, 4]], np.int32)), "input_0.pb")
onnx.save_tensor(floats(2.5, "loss"), "scalar.pb")
with open("sequence.pb", "wb") as file:
    file.write(numpy_helper.from_list([np.ones(2, np.float32)], "x").SerializeToString())
