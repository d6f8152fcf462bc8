"""Runs the `python` blocks of each page in one namespace. A `text` block right after one is what it
prints, in which a line "..." stands for any number of lines."""

import contextlib
import io
import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.M | re.S)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if "import tenspect" in page.read_text()
]


def fits(printed, shown):
    lines = (
        "(?:.*\n)*" if line == "..." else re.escape(line) + " *\n" for line in shown.splitlines()
    )
    return re.fullmatch("".join(lines), printed) is not None


def test_output_must_fit_line_for_line_but_for_its_ellipses():
    assert fits("a\nb\nc\nd\n", "a\n...\nd\n")
    assert not fits("a\nd\ne\n", "a\n...\nd\n")
    assert ROOT / "docs/python.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_show_real_output(page, tool_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(tool_path).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for source, shown in EXAMPLE.findall(page.read_text()):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(source, page.name, "exec"), namespace)
        assert not shown or fits(printed.getvalue(), shown), f"{source}\n{printed.getvalue()}"
