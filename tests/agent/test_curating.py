import json

import pytest

from kgagent import Agent, InputError
from tests.model_server import ModelServer, says

CLAIMS = [("Max Planck", "occupation", "chemist"), ("Lyon", "continent", "Europe"), ("Ann", "likes", "Bo")]


def test_the_audit_puts_a_planted_error_first(agent):
    planted = [("Porto", "located in", "Japan"), ("Portugal", "capital", "Portugal")]
    rows = [agent.knowledge.graph.fact(*row) for row in agent.knowledge.graph.triples.tolist()]
    audit = Agent(graph=[*rows, *planted], llm=None).audit()
    assert len(audit.verdicts) == len(rows) + 2
    assert set(planted) <= {one.claim.triple for one in audit.verdicts[:10]}
    chances = [one.probability for one in audit.verdicts]
    assert chances == sorted(chances)


def test_the_audit_says_what_ids_stand_for(tmp_path):
    (tmp_path / "names.tsv").write_text("id\tname\nQ1\tLyon\nP1\tlocated in\n")
    audit = Agent(graph=[("Q1", "P1", "France")], names=tmp_path / "names.tsv", llm=None).audit()
    assert audit.verdicts[0].claim.extra == {"head_name": "Lyon", "relation_name": "located in"}


def test_the_queue_saves_each_decision_at_once(agent):
    queue = agent.review(CLAIMS)
    assert [one.claim.triple for one in queue.upcoming(3)][-1] == CLAIMS[1]
    first, second, _ = queue.upcoming(3)
    queue.decide(first.claim, False)
    queue.skip(second.claim)
    assert [one.claim.triple for one in queue.upcoming(3)] == [CLAIMS[1]]
    assert Agent.open(agent.folder, llm=None).check(*first.claim.triple).reason == "rejected"
    assert len(agent.review(CLAIMS)) == 2


def test_a_disabled_rule_stays_out_even_if_the_models_are_lost(agent):
    def cited(agent):
        return [item.rule for item in agent.check(*CLAIMS[1]).evidence]

    [rule, *_] = cited(agent)
    agent.rules.decide(rule, "disabled")
    assert rule not in cited(agent)
    for file in (agent.folder / "models").iterdir():
        file.unlink()
    mended = Agent.open(agent.folder, llm=None)
    mended.refresh(effort="fast")
    assert rule not in cited(mended)


def test_a_constraint_can_be_taken_back(agent):
    before = agent.check(*CLAIMS[0])
    agent.rules.decide("single-valued(occupation)", "approved")
    assert agent.check(*CLAIMS[0]).reason == "contradicted"
    agent.rules.decide("single-valued(occupation)", "disabled")
    assert agent.check(*CLAIMS[0]) == before


def test_proposals_are_screened_and_stored(workspace):
    with ModelServer() as server:
        server.default = says("continent(X, Y) <- born in(X, Y)\nnonsense")
        agent = Agent.open(workspace, llm=server.url, llm_budget=1)
        assert "kept" not in {one.result for one in agent.rules.propose(["continent"])}
    assert "continent" in server.prompt()
    with pytest.raises(InputError, match="--llm"):
        Agent.open(workspace, llm=None).rules.propose()


def test_reports_record_how_they_were_made(agent, tmp_path):
    verdicts = agent.verify(CLAIMS)
    agent.report(verdicts, tmp_path / "claims.md")
    assert "Graph version" in (text := (tmp_path / "claims.md").read_text("utf-8")) and "Max Planck" in text
    agent.accept(verdicts)
    agent.report_diff(1, 2, tmp_path / "diff.md")
    assert "Lyon" in (tmp_path / "diff.md").read_text("utf-8")
    assert "Max Planck" in verdicts[0]._repr_html_()


def test_providers_are_a_signal_and_resolve_takes_the_graph_as_prior(agent):
    def says(provider, city):
        return {"head": "Ann", "relation": "born in", "tail": city, "provider": provider}

    agreed, *_, lone = agent.verify(
        [says("a", "Rome"), says("b", "Rome"), says("c", "Rome"), says("d", "Oslo")]
    )
    assert agreed.signals["providers"] > 0 > lone.signals["providers"]
    tie = [
        {"head": "Lyon", "relation": "continent", "tail": tail, "provider": tail}
        for tail in ("Asia", "Europe")
    ]
    assert [one.tail for one in agent.resolve(tie).values] == ["Europe"]


def test_the_curators_commands(kgagent_command, workspace, tmp_path):
    listed = kgagent_command("rules", "list", "continent", "-w", workspace, "--limit", 5)
    assert "located in" in listed.stdout and "Example" in listed.stdout
    assert (
        kgagent_command("audit", "-w", workspace, "-o", "audit.jsonl", "--report", "audit.html").returncode
        == 0
    )
    assert (
        json.loads((tmp_path / "audit.jsonl").read_text("utf-8").splitlines()[-1])["verdict"] == "supported"
    )
    assert kgagent_command("report", "audit.jsonl", "-o", "again.md").returncode == 0
    assert (tmp_path / "audit.html").stat().st_size > (tmp_path / "again.md").stat().st_size > 1000
