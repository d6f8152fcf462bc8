import dataclasses
from types import SimpleNamespace

import pytest
import tenspect
import torch
from torch import nn


class Gives(nn.Module):
    def __init__(self, value):
        super().__init__()
        self.give = lambda: value

    def forward(self):
        return self.give()


def recorded(model, path, *inputs, **options):
    with tenspect.record(model, path, **options):
        model(*inputs)
    return tenspect.open(path)


def has_hooks(model):
    return any(module._forward_hooks for module in model.modules())


@pytest.mark.parametrize("name", ["run.safetensors", "run.npz"])
def test_outputs_are_saved_in_order_as_they_were(name, tmp_path):
    linear = nn.Linear(8, 8)
    model = nn.Sequential(linear, nn.ReLU(inplace=True), nn.Sequential(linear))
    x = torch.randn(4, 8)
    saved = recorded(model, tmp_path / name, x)
    assert list(saved) == ["0", "1", "0#2", "2", "output"]
    tenspect.assert_close(saved["0"], linear(x), rtol=0, atol=0)
    tenspect.assert_close(saved["output"], model(x), rtol=0, atol=0)
    assert not has_hooks(model)


def test_diff_keeps_the_order_run_where_names_look_sorted(tmp_path):
    model = nn.Sequential()
    for name in ("classifier", "embed", "norm"):
        model.add_module(name, nn.Tanh())
    path = tmp_path / "run.safetensors"
    recorded(model, path, torch.ones(2))
    rows = tenspect.diff(path, path, table=True).json["tensors"]
    assert [row["name"] for row in rows] == ["classifier", "embed", "norm", "output"]


def test_every_tensor_of_a_nested_output_is_saved(tmp_path):
    @dataclasses.dataclass(slots=True)
    class Sample:
        mean: torch.Tensor

    x = torch.ones(2)
    cache = SimpleNamespace(layers=[SimpleNamespace(keys=x)], model=nn.Linear(1, 1), _private=x)
    cache.owner = cache
    output = (x, None, {"cache": cache, "sample": Sample(x), "size": 3, "kind": "a"}, [x, (x,)])
    assert list(recorded(Gives(output), tmp_path / "run.safetensors")) == [
        "output",
        "output.2.cache.layers.0.keys",
        "output.2.sample.mean",
        "output.3.0",
        "output.3.1.0",
    ]


@pytest.mark.filterwarnings("ignore")
def test_any_dtype_and_layout_is_saved(tmp_path):
    x = torch.arange(6.0).view(2, 3)
    rows = [x[0], x[1, :2]]
    padded = torch.tensor([[0.0, 1, 2], [3, 4, 0]])
    plain = [x.t(), x[:1].expand(4, 3), x[1, 1], x[:0], x > 2, x.long(), x.bfloat16(), x.double()]
    pairs = [(each, each) for each in [*plain, x.to(torch.float8_e4m3fn), (x * 1j).conj()]] + [
        (x.to_sparse(), x),
        (torch.quantize_per_tensor(x, 1.0, 0, torch.quint8), x),
        (torch.nested.nested_tensor(rows), padded),
        (torch.nested.nested_tensor(rows, layout=torch.jagged), padded),
        (x.to(torch.complex32), x.to(torch.complex64)),
        ((x.double() * 1j).conj(), torch.stack([0 * x, -x], -1).double()),
    ]
    saved = recorded(Gives([given for given, _ in pairs]), tmp_path / "run.safetensors")
    for name, (_, expected) in zip(saved, pairs, strict=True):
        tenspect.assert_close(saved[name], expected, rtol=0, atol=0)


def test_globs_pick_what_is_saved(tmp_path):
    model, path = nn.Sequential(nn.Tanh(), nn.Tanh(), nn.Tanh()), tmp_path / "run.npz"
    assert list(recorded(model, path, torch.ones(1), only="?", exclude=["1"])) == ["0", "2"]
    with pytest.raises(tenspect.Error, match="layers"):
        recorded(model, path, torch.ones(1), only="layers.*")


def test_an_exception_leaves_the_older_file_and_no_hook(tmp_path):
    model, path = nn.Sequential(nn.Tanh(), nn.Linear(2, 2)), tmp_path / "run.safetensors"
    path.write_text("older")
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        recorded(model, path, torch.ones(300_000))
    assert not has_hooks(model)
    assert list(tmp_path.glob("*run*")) == [path] and path.read_text() == "older"


def test_what_cannot_be_recorded_is_an_error(tmp_path):
    model, path = nn.Tanh(), tmp_path / "run.safetensors"
    with pytest.raises(tenspect.Error, match="absent"):
        tenspect.record(model, tmp_path / "absent/run.safetensors").__enter__()
    with pytest.raises(tenspect.Error, match="no tensor was recorded"):
        with tenspect.record(model, path):
            pass
    with pytest.raises(tenspect.Error, match="output"):
        recorded(model, path, torch.ones(1, device="meta"))
    with pytest.raises(TypeError, match="torch.nn.Module"):
        recorded(torch.tanh, path)
    assert not has_hooks(model) and not path.exists()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_part_is_named_in_a_warning(tmp_path):
    model = nn.Sequential(nn.Tanh(), torch.jit.script(nn.Tanh()))
    with pytest.warns(UserWarning, match="not recorded: 1"):
        assert list(recorded(model, tmp_path / "run.npz", torch.ones(1))) == ["0", "output"]


def test_the_model_does_not_take_a_submodules_name(tmp_path):
    model = nn.Sequential()
    model.output, model.act = nn.Identity(), nn.ReLU()
    saved = recorded(model, tmp_path / "run.npz", -torch.ones(1))
    assert list(saved) == ["output", "act", "_output"]
    tenspect.assert_close(saved["output"], -torch.ones(1))
