"""With no network and no cached model, commands say what to download, and the graph still answers."""

import json
import os
import socket
import subprocess
import sys

import pytest

from kgagent.settings import Settings

# One process for all commands, as the hub's client reads the environment when it is imported.
COMMANDS = """
import io, json, sys
from contextlib import redirect_stderr, redirect_stdout
from kgagent.cli import main
from kgagent_retrieval import Library, RetrievalError, models

models._PATIENCE = 0.2
for arguments in json.loads(sys.argv[1]):
    sys.argv[1:], status = arguments, 0
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        try:
            main()
        except SystemExit as exit:
            status = int(exit.code)
    print(json.dumps([status, out.getvalue(), errors.getvalue()]))
try:
    Library(encoder="an/encoder").similarities("a", ["b"])
except RetrievalError as error:
    print(json.dumps(str(error)))
"""


@pytest.mark.parametrize("hub", ["offline", "closed", "silent"])
def test_each_command_names_its_model(workspace, demo_files, tmp_path, hub):
    (tmp_path / "labels.csv").write_text("head,relation,tail,label\nMarie Curie,born in,Warsaw,1\n")
    check, reader = ["check", "Lyon", "continent", "Europe"], Settings().reader
    steps = [  # The arguments, the exit status, what is printed all the same, and the model to download.
        (check, 0, "supported", None),
        (["check", "Zed", "is", "Y", "--llm", "local:a/judge"], 1, "uncertain", "a/judge"),
        (["rules", "propose"], 2, "", Settings().local_writer),
        ([*check, "--text", "Lyon is in Europe."], 1, "error", reader),
        (["docs", "add", str(demo_files / "documents")], 0, "3 added", None),
        (["check", "Marie Curie", "born in", "Warsaw"], 1, "uncertain", reader),
        (["verify", str(demo_files / "claims.tsv")], 1, '"verdict":"refuted"', reader),
        (["audit"], 1, '"verdict":"supported"', reader),
        (["teach", "labels.csv"], 1, "1 label kept", reader),
        (["predict", "Ghent", "continent"], 0, "Europe", None),
    ]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_HOME": str(tmp_path / "empty"), "no_proxy": "*", "KGAGENT_LLM_BUDGET": "1"}
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if hub == "silent":
            port.listen()
        environment["HF_ENDPOINT"] = f"http://127.0.0.1:{port.getsockname()[1]}"
        environment["HF_HUB_OFFLINE"] = str(int(hub == "offline"))
        commands = json.dumps([[*arguments, "-w", str(workspace)] for arguments, *_ in steps])
        command = [sys.executable, "-c", COMMANDS, commands]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=500)
    assert not done.stderr, "the hub's client warns when it retries"
    *results, encoder = map(json.loads, done.stdout.splitlines())
    assert "hf download an/encoder" in encoder
    for (arguments, status, printed, model), (ended, out, errors) in zip(steps, results, strict=True):
        assert (ended, printed in out) == (status, True), (arguments, out, errors)
        assert f"hf download {model}" in errors if model else not errors
        assert "Retrying" not in errors
