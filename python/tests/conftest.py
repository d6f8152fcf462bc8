import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import tenspect

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which holds data/."""
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tool_path():
    """The command of the same wheel as the module, or of the same build folder."""
    folders = [sysconfig.get_path("scripts"), str(Path(tenspect.__file__).parents[2])]
    return shutil.which("tenspect", path=":".join(reversed(folders)))


@pytest.fixture
def tool(tool_path):
    def run(*words):
        return subprocess.run([tool_path, *words], capture_output=True, text=True, check=False)

    return run
