import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pydantic import BaseModel

from kgagent.errors import InputError, ModelError
from kgagent.llm import ReplyError, Usage, open_llm
from kgagent.llm.cache import Cache
from kgagent.settings import Settings
from tests.model_server import ModelServer, Reply, fails, says


class Count(BaseModel):
    number: int
    unit: str = ""


def connect(name, cache=None, **settings):
    return open_llm(Settings(llm=name, **settings), cache)


def test_opening_loads_nothing_and_a_key_switches_nothing_on(tmp_path):
    script = """
import os, sys, pathlib
os.environ["OPENAI_API_KEY"] = "sk-test"
from kgagent.llm import LocalLLM, open_llm
from kgagent.settings import Settings
import kgagent.verify.judging
assert isinstance(open_llm(Settings()), LocalLLM) and open_llm(Settings(llm="none")) is None
for name in ("local:a/b", "openai:x", "ollama:qwen3:8b", "http://127.0.0.1/v1#x"):
    assert open_llm(Settings(llm=name), pathlib.Path(sys.argv[1])).named
assert not {"torch", "transformers", "langchain_core", "openai"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "cache"], check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", ["gpt-5", "", "openai:", "localhost:8080/v1", "http://", "http://h:x/v1", "http://me:secret@h/v1"]
)
def test_a_name_of_no_known_form_is_refused(name):
    with pytest.raises(InputError) as error:
        connect(name)
    assert "secret" not in str(error.value)


def test_replies_outlive_the_model_and_are_counted(server, tmp_path):
    server.script(says("<think>hm</think> Warsaw \ud83d"), says("Paris"))
    first, second = (connect(server.url, tmp_path / "new" / "cache") for _ in "12")
    assert first.generate("Where?") == second.generate("Where?") == "Warsaw \ud83d"
    assert second.generate("Where?", system="Be French.") == "Paris"
    assert (first.usage, second.usage) == (Usage(1, 0, 100, 10), Usage(1, 1, 100, 10))


def test_another_model_at_the_same_address_is_asked_afresh(server, tmp_path):
    server.default = lambda body: says(body["model"])
    for name in ("one", "two"):
        server.models = [name]
        assert connect(server.url, tmp_path / "cache").generate("Who?") == name
    server.models = ["one", "two"]
    assert connect(f"{server.url}#qwen3:8b").generate("Who?") == "qwen3:8b"
    with pytest.raises(ModelError, match=r"several models .*#NAME"):
        connect(server.url).generate("Who?")


def test_processes_share_a_cache_and_a_kill_loses_nothing(tmp_path):
    script = """
import os, sys, pathlib
from kgagent.llm.cache import Cache
cache = Cache(pathlib.Path(sys.argv[1]))
for n in range(20):
    cache.put([sys.argv[2], n], str(n))
os._exit(9)
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "cache", who]) for who in "ab"]
    assert [writer.wait() for writer in writers] == [9, 9]
    cache = Cache(tmp_path / "cache")
    assert all(cache.get([who, n]) == str(n) for who in "ab" for n in range(20))


@pytest.mark.parametrize("newer", [False, True])
def test_an_unusable_cache_is_left_alone(tmp_path, caplog, newer):
    file = tmp_path / "cache"
    if newer:
        with closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        file.write_text("not a database " * 20)
    before, cache = file.read_bytes(), Cache(file)
    cache.put("question", "answer")
    assert cache.get("question") == "answer"
    assert file.read_bytes() == before and str(file) in caplog.text


def test_openai_credentials_go_only_to_the_openai_provider(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    server.default = says("hello")
    connect(server.url).generate("hi")
    assert "private" not in str(server.headers) and "authorization" not in server.headers[0]
    monkeypatch.setenv("KGAGENT_LLM_API_KEY", "theirs")
    connect(server.url).generate("hi")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    connect("openai:gpt-4.1-mini").generate("hi")
    assert [sent["authorization"] for sent in server.headers[1:]] == ["Bearer theirs", "Bearer private"]


def test_tracing_stays_off(server, monkeypatch):
    from langchain_core.callbacks import BaseCallbackHandler
    from langsmith import tracing_context, utils

    seen = []

    class Spy(BaseCallbackHandler):
        def on_llm_end(self, *arguments, **options):
            seen.append(utils.tracing_is_enabled())

    monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
    server.default = says("hello")
    llm = connect(server.url)
    llm.chat_model.callbacks = [Spy()]
    with tracing_context(enabled=True):
        llm.generate("hi")
    assert seen == [False]


@pytest.mark.parametrize(
    ("name", "remedy"), [("openai:x", "Set OPENAI_API_KEY"), ("nobody:x", "Supported model providers")]
)
def test_a_provider_that_cannot_start_says_why(name, remedy):
    with pytest.raises(ModelError, match=remedy) as error:
        connect(name).generate("hi")
    assert not isinstance(error.value, ReplyError) and "\n" not in str(error.value)


def test_retry_after_is_honoured_by_one_layer(server):
    times = []
    server.script(
        lambda body: times.append(time.monotonic()) or fails(429, retry_after=1),
        lambda body: times.append(time.monotonic()) or says("at last"),
    )
    llm = connect(server.url)
    assert llm.generate("hi") == "at last"
    assert times[1] - times[0] >= 0.95
    server.default = fails(503)
    with pytest.raises(ReplyError, match="503"):
        llm.generate("again")
    assert len(server.requests) == 2 + 4


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (fails(401, "Wrong key sk-123"), "Check KGAGENT_LLM_API_KEY"),
        (fails(404), "model's name"),
        (fails(429, code="insufficient_quota"), "quota"),
    ],
)
def test_failures_that_will_recur_are_fatal(server, reply, remedy):
    server.default = reply
    with pytest.raises(ModelError, match=remedy) as error:
        connect(server.url).generate("hi")
    assert not isinstance(error.value, ReplyError)
    assert server.url in str(error.value) and "sk-123" not in str(error.value)


@pytest.mark.parametrize("model", ["", "#x"])
def test_a_server_that_is_down_is_fatal(model, monkeypatch):
    monkeypatch.setattr("kgagent.llm.servers.RETRIES", 0)
    with ModelServer() as server:
        pass
    with pytest.raises(ModelError, match=f"Cannot reach {server.url}"):
        connect(server.url + model).generate("hi")


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr("kgagent.llm.servers.RETRIES", 0)
    done = threading.Event()
    server.default = lambda body: done.wait(30) and says("late")
    with pytest.raises(ReplyError, match="KGAGENT_LLM_TIMEOUT"):
        connect(f"{server.url}#x", llm_timeout=0.1).generate("hi")
    done.set()


def test_concurrency_is_used_and_bounded(server):
    together, active, most = threading.Barrier(3, timeout=20), [], []

    def reply(body):
        active.append(1)
        together.wait()
        time.sleep(0.05)
        most.append(len(active))
        active.pop()
        return says("ok")

    server.script(says("ok"))
    server.default = reply
    llm = connect(server.url, llm_concurrency=3)
    with ThreadPoolExecutor(10) as pool:
        assert set(pool.map(llm.generate, "0123456789")) == {"ok"}
    assert max(most) == 3


def test_options_that_a_server_refuses_are_dropped_once(server):
    server.default = lambda body: fails(400) if "response_format" in body else says('{"number": 1}')
    llm = connect(server.url)
    assert llm.ask("one", Count) == llm.ask("two", Count) == Count(number=1)
    assert ["response_format" in body for body in server.requests] == [True, False, False]
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["number", "unit"]


def test_json_is_found_among_prose(server):
    server.script(says('<think>{"number": 1}</think>So {x}:\n```json\n{"number": 2, "unit": "}"}\n```'))
    assert connect(server.url).ask("How many?", Count) == Count(number=2, unit="}")


@pytest.mark.parametrize(
    "reply",
    [
        says("three"),
        says('{"number": "many"}'),
        says(""),
        says('{"number": ', finish="length"),
        Reply({"content": None, "refusal": "No."}),
    ],
)
def test_an_unusable_reply_is_counted_but_not_kept(server, reply):
    server.script(reply, says('{"number": 3}'))
    llm = connect(server.url)
    with pytest.raises(ReplyError):
        llm.ask("How many?", Count)
    assert llm.ask("How many?", Count).number == 3
    assert llm.usage == Usage(2, 0, 200, 20)
