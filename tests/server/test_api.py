import asyncio
import gzip
import json
import signal
import socket
import subprocess
import sys
import threading
import time

import httpx2
import pytest

from kgagent import Agent, InputError, progress
from kgagent.formats import as_dict
from kgagent.server import running
from kgagent.server.checks import Checks
from kgagent.server.guard import Access
from kgagent_retrieval import Library
from kgagent_retrieval.errors import RetrievalError

TOKEN = "0123456789abcdef"


def claim(head, relation, tail, **fields):
    return {"head": head, "relation": relation, "tail": tail, **fields}


TRUE, FALSE = claim("Lyon", "continent", "Europe"), claim("Albert Einstein", "born in", "Vienna")
NEW = claim("Metz", "located in", "France")
FILE = b"head,relation,tail,note\nLyon,continent,Europe,a\nAlbert Einstein,born in,Vienna,b\nMetz,,\n"


def finished(client, content=FILE, **query):
    job = client.post("/jobs", content=content, params={"name": "claims.csv", **query}).json()
    while job["state"] in ("queued", "running"):
        time.sleep(0.02)
        job = client.get(f"/jobs/{job['id']}").json()
    return job


def test_verdicts_are_those_of_the_agent(client, agent):
    claims = [TRUE, FALSE | {"id": 7}, claim("Lyon", "population", 5), claim("", "born in", "Rome")]
    assert [client.post("/check", json=one).json() for one in claims] == [
        as_dict(agent.check(**one)) for one in claims
    ]
    answer = client.post("/verify", json={"claims": claims}).json()
    assert answer == {"verdicts": [*map(as_dict, agent.verify(claims))], "version": 1, "failures": []}


def test_checks_that_share_a_batch_get_their_own_verdicts(agent, monkeypatch):
    rivals = [claim("Ann", "born in", city) for city in ("Rome", "Oslo")]
    vouched = [NEW | {"provider": name} for name in "abc"]
    claims = [TRUE, *rivals, *vouched, claim("Ann", "", "Oslo"), claim("boom", "born in", "Rome")]
    expected = [as_dict(agent.check(**one)) for one in claims[:-1]]
    sizes, verify = [], agent.verify

    def watched(batch, **options):
        sizes.append(len(batch))
        if claims[-1] in batch:
            raise InputError("boom")
        return verify(batch, **options)

    async def together(some):
        checks = Checks(agent)
        return await asyncio.gather(*(checks.check(one, None) for one in some), return_exceptions=True)

    monkeypatch.setattr(agent, "verify", watched)
    assert asyncio.run(together(claims[:-1])) == expected and max(sizes) == 4
    *verdicts, failure = asyncio.run(together(claims))
    assert verdicts == expected and isinstance(failure, InputError)


def test_changes_are_logged_and_can_be_taken_back(client):
    receipt = client.post("/accept", json={"claims": [NEW], "who": "ann", "why": "atlas"}).json()
    assert (receipt["version"], receipt["added"]) == (2, 1)
    assert client.post("/check", json=NEW).json()["reason"] == "in graph"
    assert client.get("/diff?old=1&new=2").json()["added"][0]["head"] == "Metz"
    assert client.post("/remove", json={"facts": [NEW]}).json()["removed"] == 1
    assert client.post("/rollback", json={"version": 2}).json()["added"] == 1
    moments = client.get("/history?head=metz").json()
    assert [(one["added"], one["version"]["who"]) for one in moments] == [
        (True, "http"),
        (False, "http"),
        (True, "ann"),
    ]
    assert [one["kind"] for one in client.get("/versions?limit=2").json()] == ["rollback", "remove"]
    assert client.get("/status").json()["version"] == 4


def test_only_supported_takes_no_word_for_it(client, agent):
    receipt = client.post("/accept", json={"claims": [TRUE, FALSE], "only_supported": True}).json()
    assert (receipt["added"], receipt["labels"]) == (1, 0)
    assert receipt["advice"].startswith("Left out 1 refuted")


def test_predictions(client, agent):
    found = client.get("/predict", params={"head": "Lyon", "relation": "continent", "limit": 1}).json()
    assert [one["name"] for one in found] == ["Europe"]


def test_bad_requests_get_one_line_and_change_nothing(client, agent):
    def sent(path, content, kind="application/json"):
        return client.post(path, content=content, headers={"content-type": kind})

    answers = {
        "body.tail: Field required": client.post("/check", json={"head": "a", "relation": "b"}),
        "body.valid_form: Extra": client.post("/check", json=TRUE | {"valid_form": "1900"}),
        "is not a date": client.post("/check", json=TRUE | {"as_of": "soon"}),
        "JSON decode error": sent("/check", "{"),
        "as application/json": sent("/accept", json.dumps({"claims": [NEW]}), "text/plain"),
        "body.head": sent("/check", json.dumps(TRUE | {"head": "\ud800"})),
        "claims.0.verdict": client.post("/accept", json={"claims": [FALSE | {"verdict": "refuted"}]}),
        "99": client.post("/rollback", json={"version": 99}),
        "Give one entity": client.get("/history?head=a&relation=b"),
        "no such encoding": client.post("/jobs?encoding=klingon", content=FILE),
        "--data-binary": client.post("/jobs", files={"file": FILE}),
    }
    for words, answer in answers.items():
        assert answer.status_code == 422 and words in answer.json()["detail"]
    assert agent.version == 1 and client.get("/jobs").json() == []


def test_no_request_names_a_local_file(client, tmp_path):
    secret = tmp_path / "secret.csv"
    secret.write_text("head,relation,tail\nswordfish,born in,Rome\n")
    path = str(secret)
    for route, field in ("/verify", "claims"), ("/accept", "claims"), ("/remove", "facts"):
        assert [client.post(route, json={field: value}).status_code for value in (path, [path])] == [422, 422]
    for source in path, secret.as_uri():
        assert client.post("/check", json=TRUE | {"source": source}).json()["verdict"] == "error"
    for content in json.dumps(path), json.dumps([path]), FILE:
        job = finished(client, content, name=path)
        assert (
            job["name"] == "secret.csv" and "swordfish" not in client.get(f"/jobs/{job['id']}/verdicts").text
        )
    assert "swordfish" in secret.read_text()
    assert client.get("/assets/..%2Fapi.py").status_code == 404


def test_a_job_gives_verdicts_kept_rows_and_a_report(client, agent):
    job = finished(client)
    path = f"/jobs/{job['id']}"
    assert (job["verdicts"], job["done"], job["total"]) == ({"supported": 1, "refuted": 1, "error": 1}, 3, 3)
    first, _, bad = map(json.loads, client.get(f"{path}/verdicts").iter_lines())
    assert first == as_dict(agent.check(**TRUE, note="a"))
    assert bad["explanation"].startswith("claims.csv:4: ")
    assert client.get(f"{path}/verdicts?format=csv").text.count("\n") == 4
    assert client.get(f"{path}/kept").content == b"".join(FILE.splitlines(True)[:2])
    assert "Vienna" in client.get(f"{path}/report").text
    assert client.post(f"{path}/accept", json={}).json()["added"] == 1
    assert client.delete(path).status_code == 204 and client.get(path).status_code == 404


def test_an_unreadable_upload_fails_with_the_remedy(client):
    content = "Von,Art,Nach\nKöln,located in,Germany\n".encode("cp1252")
    job = finished(client, content)
    assert job["state"] == "failed" and job["failures"][0].startswith("claims.csv: not utf-8")
    assert client.get(f"/jobs/{job['id']}/verdicts").status_code == 409
    job = finished(client, content, encoding="cp1252", column=["head=Von", "relation=Art", "tail=Nach"])
    assert client.get(f"/jobs/{job['id']}/verdicts").json()["head"] == "Köln"


def test_a_running_job_shows_progress_and_can_be_stopped(client, agent, monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def endless(*arguments, **options):
        with progress.task("Checking claims", 10) as advance:
            advance(4)
            started.set()
            try:
                while True:
                    advance(0)
                    time.sleep(0.01)
            finally:
                stopped.set()

    monkeypatch.setattr(agent, "stream", endless)
    ids = [client.post("/jobs", content=FILE).json()["id"] for _ in range(20)]
    assert started.wait(60)
    *waiting, first = client.get("/jobs").json()
    assert (first["state"], first["done"], first["total"], waiting[0]["state"]) == (
        "running",
        4,
        10,
        "queued",
    )
    assert client.post("/jobs", content=FILE).status_code == 429
    client.delete(f"/jobs/{ids[0]}")
    assert stopped.wait(60)


def test_review_decisions_are_saved_and_leave_the_queue(client, agent):
    job = finished(client, FILE + b"Metz,located in,France,c\n")["id"]

    def left():
        return {one["head"] for one in client.get("/review", params={"job": job}).json()["verdicts"]}

    def decide(one, decision, **more):
        return client.post("/review", json={"job": job, "claim": one, "decision": decision, **more})

    assert left() == {"Lyon", "Albert Einstein", "Metz"}
    assert (
        decide(FALSE, "edit").status_code
        == decide(FALSE, "edit", right=FALSE | {"tail": ""}).status_code
        == 422
    )
    decide(FALSE, "reject"), decide(TRUE, "skip"), decide(NEW, "edit", right=NEW | {"tail": "Lorraine"})
    assert left() == set()
    assert [agent.check(**one).reason for one in (FALSE, NEW, NEW | {"tail": "Lorraine"})] == [
        "rejected",
        "rejected",
        "in graph",
    ]
    client.delete("/review", params={"job": job})
    assert left() == {"Lyon"}


def test_chat_writes_only_on_a_yes_to_the_open_question(client, agent):
    def say(text):
        return client.post("/page/chat/a", json={"text": text}).json()

    assert say("Is Metz located in France?")[-1]["verdict"]["triple"] == list(NEW.values())
    stale = say("accept it")[-1]
    say("why?")
    question = say("accept it")[-1]
    assert client.post("/page/chat/a/answer", json={"question": stale["id"], "choice": 0}).status_code == 422
    assert client.get("/page/chat/a").json()[-1] == question and agent.version == 1
    client.post("/page/chat/a/answer", json={"question": question["id"], "choice": 0})
    assert agent.check(**NEW).reason == "in graph"
    assert say("/new") == []


def test_the_chat_of_a_tab_long_unused_ends_with_a_no(client, agent, monkeypatch):
    monkeypatch.setattr("kgagent.server.talk._TABS", 2)
    for text in "Metz | located in | France", "accept it":
        lines = client.post("/page/chat/a", json={"text": text}).json()
    assert "question" in lines[-1]
    assert [client.get(f"/page/chat/{tab}").json() for tab in "bca"] == [[], [], []]
    assert agent.version == 1


def test_a_lone_verdict_says_that_the_reader_failed(workspace):
    with Agent.open(workspace, llm=None, reader=str(workspace)) as agent:
        answer = asyncio.run(Checks(agent).check(TRUE | {"text": "Lyon is in Europe."}, None))
    assert str(workspace) in answer["failures"][0]


def test_a_fault_of_the_documents_gets_its_message(client, agent, monkeypatch):
    def busy(library):
        raise RetrievalError("The documents are busy.")

    agent.documents.folder.mkdir(exist_ok=True)
    monkeypatch.setattr(Library, "__len__", busy)
    answer = client.get("/status")
    assert (answer.status_code, answer.json()) == (503, {"detail": "The documents are busy."})


def test_other_hosts_and_origins_are_refused(client, agent):
    def status(**headers):
        return client.post("/accept", json={"claims": []}, headers=headers).status_code

    port = client.base_url.port
    assert status(host=f"localhost:{port}", origin=f"http://localhost:{port}") == status(host="[::1]") == 200
    assert status(host=f"site.example:{port}") == status(host="localhost.example") == 421
    assert status(origin="https://site.example") == status(origin="null") == 403
    assert status(origin=f"http://127.0.0.1:{port + 1}") == 403


def test_a_token_guards_every_route_with_data(serve):
    client = serve(token=TOKEN, names=["kg.example"])
    paths = [*client.get("/openapi.json").json()["paths"], "/page/chat/a", "/page/rows"]
    assert len(paths) > 15 and {client.get(path).status_code for path in paths} == {401}
    assert client.get("/status", headers={"authorization": f"Bearer {TOKEN}x"}).status_code == 401
    headers = {"authorization": f"Bearer {TOKEN}", "host": "kg.example", "origin": "https://kg.example"}
    assert client.get("/status", headers=headers).status_code == client.get("/").status_code == 200


@pytest.mark.parametrize(
    "terms",
    [
        {"host": "0.0.0.0"},
        {"host": ""},
        {"host": "::", "token": ""},
        {"names": ["kg.example"]},
        {"token": "x"},
    ],
)
def test_any_other_address_needs_a_good_token(terms):
    with pytest.raises(InputError, match="KGAGENT_TOKEN"):
        Access(**terms)


def test_an_open_server_answers_to_addresses_but_not_to_strangers_names():
    access = Access("0.0.0.0", TOKEN)
    assert access.answers_to("192.0.2.1:8000") and not access.answers_to("site.example:8000")


def test_bodies_have_a_limit_however_they_come(serve):
    client = serve(max_body=2000)
    headers = {"content-type": "application/json"}
    for path in "/check", "/jobs":
        for content in b" " * 2001, iter([b" " * 1500] * 2):
            assert client.post(path, content=content, headers=headers).status_code == 413
    assert client.get("/jobs").json() == []
    assert "unpacks to over" in finished(client, gzip.compress(FILE * 1000))["failures"][0]


def test_answers_are_not_held_back_for_more_data():
    with (
        running.listening("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as connection,
    ):
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_the_command_serves_without_an_llm_until_interrupted(workspace):
    command = [sys.executable, "-m", "kgagent", "serve", "-w", workspace, "--port"]
    with subprocess.Popen([*command, "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split(" at ")[-1].split()[0].rstrip(".")
            assert url.startswith("http://127.0.0.1:")
            assert httpx2.get(f"{url}/status", timeout=200, trust_env=False).json()["llm"] is None
            second = subprocess.run([*command, url.rpartition(":")[2]], capture_output=True, text=True)
            assert second.returncode == 2 and "another --port" in second.stderr
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
