import os

import pytest

from tests.model_server import ModelServer


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "KGAGENT_LLM", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
