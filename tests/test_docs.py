"""The manual's examples run, its links lead somewhere, and it names every command and setting.

A page's `sh` and `python` blocks run in order, in a copy of the folder that `kgagent demo` makes. A `text`
block shows output, and its verdict lines must have been printed. A block that cannot run offline and at once
follows the line `<!-- not run: REASON -->`, and is only parsed.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from kgagent import Agent
from kgagent.cli import app
from kgagent.server.guard import Access
from kgagent.settings import Settings
from tests.server.conftest import serving

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SERVER = "localhost:8000"
COMMAND = re.compile(r"^.*<<EOF\n(?:.*\n)*?EOF$|^\S(?:.*\\\n)*.*", re.MULTILINE)
VERDICT = re.compile(r"^(supported|refuted|uncertain) +[\d.]+ +(.+)$", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    """Yield each block's language and text, and whether it is to be run."""
    found = tokens(page)
    for before, token in pairwise(found):
        if token.type == "fence":
            yield token.info, token.content, not re.fullmatch(r"<!-- not run: .+ -->\n", before.content)


def words(command):
    return shlex.split(command.replace("\\\n", ""), comments=True)


def kgagent(*arguments):
    """Run the command in this process, which spares each example the loading of libraries and models."""
    result = CliRunner().invoke(app, arguments, env={"KGAGENT_LLM": "none"}, catch_exceptions=False)
    assert result.exit_code == 0, f"{arguments}: {result.output}"
    return result.stdout


def check_options(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    assert {word for word in arguments if re.match("--?[a-z]", word)} <= known


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "kgagent-demo"
    return folder, kgagent("demo", str(folder))


@pytest.fixture
def shell(demo, tmp_path, monkeypatch):
    """Run one command, and return its output. One that calls the server gets a real one."""
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    monkeypatch.setenv("KGAGENT_LLM", "none")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ExitStack() as stack:
        served = []

        def run(command):
            if command.startswith("kgagent "):
                return kgagent(*words(command)[1:])
            if SERVER in command:
                if not served:
                    agent = stack.enter_context(Agent.open("workspace"))
                    served.append(stack.enter_context(serving(agent, Access())))
                command = command.replace(SERVER, served[0].base_url.netloc.decode())
                command = command.replace("curl ", "curl --fail-with-body ")
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], capture_output=True, text=True)
            assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
            return done.stdout

        yield run


@each_page
def test_examples_run(page, shell, demo):
    names, printed = {}, demo[1]
    for language, text, runs in blocks(page):
        if language == "sh":
            for command in COMMAND.findall(text):
                if runs:
                    printed += shell(command)
                elif command.startswith("kgagent "):
                    check_options(words(command)[1:])
        elif language == "python":
            code = compile(text, page.name, "exec")
            if runs:
                exec(code, names)
        elif language == "toml":
            Settings.load(**tomllib.loads(text))
        elif language == "json":
            json.loads(text)
        else:
            assert language == "text", f"Mark this block as sh, python, toml, json or text: {text}"
            assert set(VERDICT.findall(text)) <= set(VERDICT.findall(printed))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    for target in filter(None, targets):
        if not re.match("https?:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    found = tokens(page)
    titles = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_to_a_file_and_heading(page):
    assert [(to, at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {to for to, _ in links(PAGES[0])} == set()


def test_every_command_and_setting_is_documented():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    assert [name for name in typer.main.get_command(app).commands if f"`{name}" not in text] == []
    assert [field.name for field in fields(Settings) if f"`{field.name}`" not in text] == []
