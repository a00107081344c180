import re
import shutil
import tomllib
from pathlib import Path

import pytest
import typer

from kgagent.cli import app
from kgagent.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_page_runs(demo_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_files, tmp_path / "demo"))
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert names["agent"].version > 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_command_and_setting_is_documented():
    commands, settings = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("commands.md", "settings.md")
    )
    assert [name for name in typer.main.get_command(app).commands if f"`{name}" not in commands] == []
    assert [name for name in vars(Settings()) if f"`{name}`" not in settings] == []


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("kgagent/**/__init__.py")}
    assert found <= set(listed)
