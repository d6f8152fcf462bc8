import copy
import gc
import json
import os
import subprocess
import sys
import textwrap
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tenspect
import torch
from tenspect.trace import _call_log
from torch import nn

PRELUDE = """\
import torch
import torch.nn.functional as F
from einops import rearrange, repeat
from einops.layers.torch import Rearrange
from torch import nn
"""
PROGRAMS = {
    "attention": """
        q, k, v = torch.randn(2, 5, 36).view(2, 5, 3, 3, 4).permute(2, 0, 3, 1, 4).unbind(0)
        weights = (q @ k.mT * 0.5).softmax(-1)
        y = (weights @ v).transpose(1, 2).reshape(2, 5, 12)
    """,
    "a reader needs it": """
        y = torch.randn(2, 3, 4).transpose(0, 1).contiguous().view(6, 4)
    """,
    "a cause far back": """
        x = torch.randn(4, 6).T
        for _ in range(3):
            x = F.gelu(x) * 2
        x.add_(1)
        y = (x + torch.ones(6, 4)).flatten()
    """,
    "several lines": """
        y = (
            torch.randn(2, 3, 4)
            .permute(2, 0, 1)  # é
            .reshape(4 * 2,
                     3)
        )
    """,
    "layers": """
        conv, flat = nn.Conv2d(3, 4, 1), nn.Flatten()
        x = conv(torch.randn(2, 3, 5, 5).to(memory_format=torch.channels_last))
        y = flat(x)
    """,
    "einops": """
        x = torch.randn(2, 3, 8)
        y = rearrange(x, "b n (h d) -> (b h) n d", h=2)
        z = repeat(x, "b n d -> b (n r) d", r=2)
        merge = Rearrange("b n d -> b (d n)")
        w = merge(x)
        v = rearrange(x, "b n d -> n b d").flatten()
    """,
    "parts and indices": """
        x = torch.randn(4, 6, dtype=torch.bfloat16)
        a = x.chunk(2, dim=1)[1].reshape(-1)
        b = torch.flatten(input=x[..., None, ::2][:, :, 1:])
        c = x.clone().t_().ravel()
        e = torch.einsum("ab->ba", x).reshape(-1)
        d = x.flip(0).float().t().reshape(torch.tensor(2), -1)
    """,
    "refused": """
        hits = torch.randn(8, 5).t() == 1
        hits[:3].view(-1)
    """,
}


def lines_of(trace):
    return [(copy["file"], copy["line"]) for copy in trace.json["copies"]]


def here(offset=0):
    return __file__, sys._getframe(1).f_lineno + offset


def merge_heads(x):
    return x.transpose(0, 1).reshape(-1)


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_says_what_reshape_plan_says(name, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(PRELUDE + textwrap.dedent(PROGRAMS[name]), encoding="utf-8")
    planned = tenspect.reshape_plan(code=path).json["copies"]
    exec(PRELUDE, {})
    with tenspect.trace() as trace:
        try:
            exec(compile(path.read_bytes(), path, "exec"), {})
        except RuntimeError:
            assert name == "refused"
    assert planned
    assert trace.json["copies"] == [{k: v for k, v in c.items() if k != "step"} for c in planned]
    assert trace.ok == (name != "refused")


def test_views_casts_and_errors_of_shape_are_no_copies():
    x = torch.randn(4, 6)
    with tenspect.trace() as trace:
        x.reshape(-1).contiguous().to(torch.float16).to("meta")
        x.t()[:0].flatten(), x[[0, 1]], x.t() @ x
        with pytest.raises(RuntimeError, match="invalid for input"):
            x.t().view(5)
    assert str(trace) == "Nothing is copied."


def test_copies_are_folded_by_line_and_ranked_by_bytes():
    with tenspect.trace() as trace:
        torch.ones(2, 2).t().contiguous()
        for rows in (2, 4, 3):
            merge_heads(torch.ones(rows, 8))
        assert len(trace.json["copies"]) == 4
        with pytest.raises(RuntimeError, match="view size is not compatible"):
            torch.ones(2, 2).t().view(4)
    report = trace.json
    assert [copy["bytes"] for copy in report["copies"]] == [16, 64, 128, 96, 16]
    assert [(site["op"], site["times"], site["bytes"]) for site in report["sites"]] == [
        ("view(4)", 1, 16),
        ("reshape(-1)", 3, 288),
        ("contiguous()", 1, 16),
    ]
    assert str(trace).startswith("4 ops copy 304 B in all, and 1 view is refused.")
    assert "Its largest input is [8, 4], with strides [1, 8]." in str(trace)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_it_sees_copies_in_any_mode(mode, device):
    with tenspect.trace() as trace, mode(), torch.device(device):
        merge_heads(torch.ones(2, 3, requires_grad=True)), torch.ones(2, 3).reshape(-1)
    assert [copy["bytes"] for copy in trace.json["copies"]] == [24]


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("is_training", [False, True])
def test_results_layouts_and_gradients_do_not_change(is_training):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 2).train(is_training)
    x = torch.randn(3, 5, 16, requires_grad=True)
    padding = torch.arange(5) >= torch.tensor([[5], [3], [2]])

    def run():
        torch.manual_seed(0)
        with torch.set_grad_enabled(is_training):
            first = encoder.layers[0]
            results = [
                encoder(x, src_key_padding_mask=padding),
                first(x),
                *first.self_attn(x, x, x),
            ]
            return results + list(torch.autograd.grad(results[0].sum(), x) if is_training else [])

    plain = run()
    with tenspect.trace():
        traced = run()
    for before, after in zip(plain, traced, strict=True):
        assert torch.equal(before, after) and before.stride() == after.stride()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_inspects_tensors_or_functions_still_works():
    layer, x = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval(), torch.ones(1, 2, 8)
    start = threading.Thread.start
    with tenspect.trace() as trace, torch.no_grad():
        assert torch.equal(torch.jit.script(layer)(x), copy.deepcopy(layer)(x))
        assert torch.equal(torch.jit.trace(merge_heads, x)(x), x.flatten())
        torch.utils.swap_tensors(torch.ones(2), torch.zeros(2))
        assert nn.LazyLinear(2)(x).shape == (1, 2, 2)
        assert torch.eye(2).to_sparse().t().to_dense().trace() == 2
        torch.vmap(merge_heads)(torch.ones(2, 3, 4))
    assert any(note.startswith(f"reshape at {__file__}") for note in trace.json["notes"])
    assert threading.Thread.start is start and type(torch.overrides) is type(sys)
    assert not torch.overrides.has_torch_function((x,))


def test_compiled_code_stays_one_graph():
    x = torch.arange(6.0).view(2, 3)
    with tenspect.trace():
        y = torch.compile(merge_heads, backend="eager", fullgraph=True)(x)
    assert torch.equal(y, merge_heads(x))


def test_a_subclass_sees_only_the_programs_calls():
    seen = []

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return super().__torch_function__(function, types, args, kwargs)

    x = torch.ones(2, 3).as_subclass(Logged)
    with tenspect.trace() as trace:
        assert type(merge_heads(x)) is Logged
    assert seen == ["transpose", "reshape"] and len(trace.json["copies"]) == 1


def test_it_follows_the_threads_that_the_block_starts():
    with ThreadPoolExecutor(2) as pool:
        with tenspect.trace() as trace:
            list(pool.map(merge_heads, torch.ones(20, 2, 3)))
        pool.submit(merge_heads, torch.ones(2, 3)).result()
    assert trace.json["copy_count"] == 20


def test_traces_nest():
    with tenspect.trace() as outer:
        with tenspect.trace() as inner:
            torch.ones(2, 2).t().flatten()
        torch.ones(2, 2).t().flatten()
    assert lines_of(inner) == [here(-2)]
    assert lines_of(outer) == [here(-3), here(-2)]


def test_it_keeps_no_tensor_alive():
    with tenspect.trace():
        x = torch.ones(2, 3)
        y = torch.cat([merge_heads(x), x[0]])
        references = [weakref.ref(each) for each in (x, y, x.untyped_storage())]
        del x, y
        assert [reference() for reference in references] == [None] * 3


def test_a_long_loop_is_flat_in_memory_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(_call_log, "STRETCH", 50)
    gc.disable()
    tracemalloc.start()
    try:
        with tenspect.trace() as trace:
            x, used = torch.ones(3, 4), []
            for _ in range(2):
                for _ in range(300):
                    x = merge_heads(x + 1).view(3, 4)
                used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert used[1] - used[0] < 100_000
    assert trace.json["copy_count"] == 600
    assert len({copy["reason"] for copy in trace.json["copies"]}) == 1


def run_python(*arguments, folder):
    command = [sys.executable, *arguments]
    folders = [str(Path(module.__file__).parents[1]) for module in (tenspect, torch)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_a_script_runs_as_it_does_alone(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/sibling.py").write_text("")
    (tmp_path / "app/main.py").write_text(
        "import os, sys, sibling\n"
        "print(__name__, __file__, sys.argv, sys.path, 'torch' in sys.modules)\n"
        "print(vars(sys.modules['__main__']) is globals())\n"
        "import torch\n"
        "os.chdir('app')\n"
        "torch.ones(2, 3).t().reshape(-1)\n"
        "sys.exit(3)\n"
    )
    script = ["app/main.py", "--json", "-h", "--", "a b"]
    traced = run_python("-m", "tenspect.trace", "--json", "out.json", *script, folder=tmp_path)
    (tmp_path / "app/torch.py").write_text("raise SystemExit(3)")  # It saves the import's time.
    alone = run_python(*script, folder=tmp_path)
    assert (traced.returncode, traced.stdout) == (3, alone.stdout)
    assert traced.stderr.startswith("1 op copies 24 B in all.\n\nmain.py:6: reshape(-1) copies")
    assert json.loads((tmp_path / "out.json").read_text())["copies"][0]["line"] == 6


@pytest.mark.parametrize("text", ["def fail():\n    1 / 0\nfail()\n", "def ("])
def test_a_script_fails_as_it_does_alone(text, tmp_path):
    (tmp_path / "main.py").write_text(text)
    traced = run_python("-m", "tenspect.trace", "main.py", folder=tmp_path)
    alone = run_python("main.py", folder=tmp_path)
    assert traced.returncode == 1
    assert traced.stderr == alone.stderr + "PyTorch was never imported.\n"


def test_a_module_runs_and_a_missing_script_is_an_error(tmp_path):
    (tmp_path / "tool.py").write_text("import sys\nprint(__name__, sys.argv[1:])")
    traced = run_python("-m", "tenspect.trace", "-m", "tool", "-x", folder=tmp_path)
    assert (traced.returncode, traced.stdout) == (0, "__main__ ['-x']\n")
    missing = run_python("-m", "tenspect.trace", "absent.py", folder=tmp_path)
    assert missing.returncode == 2 and "absent.py: no such file" in missing.stderr
