"""Against a real server, `transformers serve`. Needs `transformers[serving]` and TEST_LIVE_LLM=MODEL."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from kgagent.llm import open_llm
from kgagent.settings import Settings
from kgagent.verify.judging import Judge
from kgagent_retrieval.models import model_folder
from tests.llm.cases import BORN, WORDING, case

MODEL = os.environ.get("TEST_LIVE_LLM")
pytestmark = pytest.mark.skipif(not MODEL, reason="set TEST_LIVE_LLM to a chat model's name")


@pytest.fixture(scope="module")
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = model_folder(MODEL)
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--dtype", "float32"]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            while not _listening(port):
                assert server.poll() is None, "transformers serve did not start"
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1#{folder}"
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_real_server_generates_within_the_limit(address):
    llm = open_llm(Settings(llm=address))
    assert "Paris" in llm.generate("What is the capital of France?", max_tokens=12)
    assert 0 < llm.generate("Tell a long story.", max_tokens=3).count(" ") < 3
    assert llm.usage.calls == 2 and llm.usage.tokens_in > 0 and llm.usage.tokens_out <= 15


def test_a_real_server_accepts_the_judges_request(address, monkeypatch, caplog):
    monkeypatch.setattr("kgagent.llm.servers._MAX_TOKENS", 200)
    judge = Judge(open_llm(Settings(llm=address, llm_timeout=600)), WORDING)
    found = judge.judge([case(BORN)])
    assert judge.stopped is None and judge.llm.usage.tokens_out > 0
    # A tiny model may not manage the JSON. That has to cost the row its stage, and nothing more.
    assert np.isnan(found.log_odds[0]) == ("no usable reply" in caplog.text)
