import os
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import tenspect
import torch


def test_open_is_a_mapping_in_the_files_order():
    tenspect.save("a.safetensors", {"z": np.ones((2, 3), "f2"), "a": 7}, {"step": "5"})
    with tenspect.open(Path("a.safetensors")) as file:
        assert list(file) == ["z", "a"] and "z" in file and file.get("y") is None
        assert file.metadata["step"] == "5"
    assert (file["z"].shape, file["z"].dtype, file["z"].location) == ((2, 3), "float16", "host")
    assert np.from_dlpack(file["a"]) == 7
    assert list(tenspect.open("a.safetensors::z")) == list(tenspect.open(file.path, exclude="a"))


def test_values_are_read_only_when_asked_for():
    tenspect.save("a.npy", np.zeros(1 << 20))
    [tensor] = tenspect.open("a.npy").values()
    os.truncate("a.npy", 1000)
    assert tensor.shape == (1 << 20,)
    with pytest.raises(tenspect.Error, match="a.npy"):
        np.from_dlpack(tensor)


@pytest.mark.parametrize("name", ["bool", "int16", "bfloat16", "float8_e4m3fn", "complex64"])
def test_other_libraries_take_a_tensor(name):
    values = torch.arange(6.0).reshape(2, 3).to(getattr(torch, name)).T
    torch.save({"x": values}, "a.pt")
    tensor = tenspect.open("a.pt")["x"]
    assert tensor.strides == values.stride()
    assert torch.from_dlpack(tensor).dtype == values.dtype
    assert jnp.from_dlpack(tensor).dtype.name == name
    for array in (torch.from_dlpack(tensor), jnp.from_dlpack(tensor), np.asarray(tensor)):
        assert array.tolist() == values.tolist()


def test_slices_and_casts_agree_with_numpys():
    values = np.arange(24.0).reshape(2, 3, 4)
    tenspect.save("a.npz", {"x": values})
    tensor = tenspect.open("a.npz")["x"]
    for index in (1, np.s_[..., ::-2], np.s_[-1, None, 1:], np.s_[:, 2:2], (), np.s_[0, 1, 2]):
        np.testing.assert_array_equal(
            np.asarray(tensor[index].astype(np.int8)), values[index].astype(np.int8), strict=True
        )
    with pytest.raises(TypeError, match="index"):
        tensor[[0, 1]]


def test_a_quantised_tensor_arrives_as_its_float32_values():
    file = tenspect.open("data/gguf/model.gguf")
    with pytest.raises(ValueError, match="cast='float32'"):
        tenspect.save("a.npy", file["output.weight"])
    tenspect.save("a.npy", file["output.weight"], cast="float32")
    assert file["output.weight"].dtype == "q8_0"
    np.testing.assert_array_equal(
        np.from_dlpack(file["output.weight"]), np.load("a.npy"), strict=True
    )


@pytest.mark.parametrize("folder", ["data/quantised/awq", "data/quantised/fp8"])
def test_an_opened_file_is_an_operand(folder):
    weights = tenspect.open(folder, dequantize=True)
    assert tenspect.diff(tenspect.open(folder), weights, dequantize=True)
    assert tenspect.diff(dict(weights), folder, dequantize=True)


def test_what_an_opened_file_skipped_still_prevents_a_pass():
    os.mkdir("model")
    tenspect.save("model/a.npy", [1.0])
    os.mkdir("model/more")
    tenspect.save("model/more/b.npy", [float("nan")])
    file = tenspect.open("model")
    assert file.skipped
    for operand in (file, {"nested": file}):
        with pytest.raises(tenspect.Error, match="more"):
            tenspect.check(operand, finite=True)
    with pytest.raises(tenspect.Error, match="more"):
        tenspect.assert_close(file, file)


def test_a_file_may_be_saved_over_from_its_own_tensors():
    tenspect.save("a.safetensors", {"x": np.arange(4.0)})
    tenspect.save("a.safetensors", {**tenspect.open("a.safetensors"), "y": np.ones(2)})
    tenspect.assert_close("a.safetensors", {"x": np.arange(4.0), "y": np.ones(2)})


def test_convert_does_not_replace_an_opened_input_with_less():
    tenspect.save("a.npz", {"x": [1], "y": [2]})
    with pytest.raises(tenspect.Error, match="drop"):
        tenspect.convert(tenspect.open("a.npz::x"), output="a.npz")
    assert list(tenspect.open("a.npz")) == ["x", "y"]
