import csv

import pandas as pd
import pytest

from kgagent import Agent, InputError, Quote
from kgagent.verify import batch
from kgagent.verify.cascade import Cascade
from kgagent.verify.explanation import chance
from tests.model_server import ModelServer, fails, judges

CURIE = "Curie, a native of Warsaw, moved to Paris in 1891."
MIXED = [
    ("Lyon", "continent", "Europe"),
    ("Albert Einstein", "born in", "Vienna"),
    ("Lisbon", "capital", "Portugal"),
    ("France", "capital", "Paris"),
    ("Nobody", "born in", "Paris"),
    ("Albert Einstein", "admired", "Mozart"),
    ("Max Planck", "occupation", "pianist"),
]


def test_the_graph_infers_contradicts_and_turns_round(agent):
    inferred, contradicted, turned, stored, *unknown, second = agent.verify(MIXED)
    assert (inferred.verdict, inferred.reason) == ("supported", "inferred")
    assert (contradicted.verdict, contradicted.reason) == ("refuted", "contradicted")
    assert contradicted.suggestion == ("Albert Einstein", "born in", "Ulm")
    assert (turned.verdict, turned.reason) == ("refuted", "reversed")
    assert turned.suggestion == ("Portugal", "capital", "Lisbon")
    assert stored.reason == "in graph"
    assert [(one.verdict, one.reason) for one in unknown] == [("uncertain", "no evidence")] * 2
    assert second.reason != "contradicted"


def test_evidence_is_stored_facts_and_never_the_claim_itself(agent, demo_files):
    with (demo_files / "graph.tsv").open(encoding="utf-8") as file:
        facts = set(map(tuple, csv.reader(file, delimiter="\t")))
    verdicts = [*agent.verify(demo_files / "graph.tsv"), *agent.verify(MIXED)]
    cited = [(one, fact) for one in verdicts for item in one.evidence for fact in item.facts]
    assert len(cited) > 500
    assert all(fact in facts and fact != one.claim.triple for one, fact in cited)


def test_signals_add_up_to_the_probability(agent):
    for verdict in agent.verify(MIXED):
        assert chance(sum(verdict.signals.values())) == pytest.approx(verdict.probability, abs=1e-3)


def test_one_claim_is_a_batch_of_one(agent):
    assert [agent.check(*claim) for claim in MIXED] == agent.verify(MIXED)


def test_every_kind_of_source_gives_the_same_verdicts(agent):
    frame = pd.DataFrame(MIXED, columns=["subject", "predicate", "object"])
    assert agent.verify(frame) == agent.verify(iter(MIXED)) == agent.verify(MIXED)


def test_a_bad_row_costs_only_itself(agent, tmp_path):
    path = tmp_path / "claims.tsv"
    path.write_text(
        "head\trelation\ttail\tsource\nLyon\tcontinent\nA\tb\tC\tnone.pdf\nLyon\tcontinent\tEurope\t\n"
    )
    short, unmatched, good = agent.verify(path)
    assert (short.verdict, short.probability) == ("error", None)
    assert "claims.tsv:2" in short.explanation
    assert unmatched.verdict == "error" and "none.pdf" in unmatched.explanation
    assert good.verdict == "supported"


def test_a_prior_shifts_probabilities_but_decides_nothing_alone(workspace):
    low, even, high = (
        Agent.open(workspace, llm=None, prior=prior).verify(MIXED) for prior in (0.01, 0.5, 0.99)
    )
    assert low[-1].probability < even[-1].probability < high[-1].probability
    assert low[-2].verdict == high[-2].verdict == "uncertain"


def test_a_bad_setting_is_named():
    with pytest.raises(InputError, match="prior"):
        Agent(prior=2)


def test_settings_come_from_argument_then_environment_then_file(workspace, monkeypatch):
    (workspace / "settings.toml").write_text("prior = 0.2\nsupported = 0.95\nrefuted = 0.05\n")
    monkeypatch.setenv("KGAGENT_SUPPORTED", "0.8")
    monkeypatch.setenv("KGAGENT_PRIOR", "0.3")
    settings = Agent.open(workspace, prior=0.4).settings
    assert (settings.prior, settings.supported, settings.refuted) == (0.4, 0.8, 0.05)


def test_a_tiny_graph_builds_and_stays_uncertain(caplog):
    agent = Agent(graph=[(f"a{n}", "likes", f"b{n}") for n in range(20)], llm=None)
    assert "calibrate" in caplog.text
    assert {one.verdict for one in agent.verify([("a1", "likes", "b2"), ("a1", "likes", "b1")])} == {
        "uncertain"
    }


def test_a_text_alone_gives_an_exact_quote():
    verdict = Agent(llm=None).check("Curie", "born in", "Warsaw", text=CURIE)
    assert (verdict.verdict, verdict.reason) == ("supported", "quoted")
    quote = verdict.evidence[0]
    assert isinstance(quote, Quote) and quote.text == CURIE[quote.start : quote.end]


def test_being_plausible_does_not_rescue_what_the_source_leaves_out(agent):
    agent.accept([("Lyon", "continent", "Europe")])
    verdict = agent.check("Lyon", "continent", "Europe", text="The bakery opens at seven.")
    assert (verdict.verdict, verdict.reason) == ("refuted", "not in source")


def test_without_its_model_the_reader_fails_only_the_claims_that_need_it(workspace, tmp_path):
    agent = Agent.open(workspace, llm=None, reader=str(tmp_path / "absent"))
    verdicts = agent.verify(
        [MIXED[0], {"head": "Curie", "relation": "born in", "tail": "Warsaw", "text": CURIE}]
    )
    assert [one.verdict for one in verdicts] == ["supported", "error"]
    assert "absent" in verdicts.summary.failures[0]


def test_claims_of_a_batch_that_clash_are_flagged():
    claims = [
        ("Ann", "born in", "Rome"),
        ("ann", "BORN_IN", "Oslo"),
        ("Ann", "visited", "Rome"),
        ("Ann", "visited", "Oslo"),
    ]
    assert [one.rivals for one in Agent(llm=None).verify(claims)] == [(claims[1],), (claims[0],), (), ()]


def test_the_llm_gets_the_most_uncertain_claims_within_its_budget(workspace):
    with ModelServer() as server:
        server.default = judges("true", 0.99)
        agent = Agent.open(workspace, llm=server.url, llm_budget=2)
        before = Agent.open(workspace, llm=None).verify(MIXED)
        verdicts = agent.verify(MIXED)
    doubtful = sorted(
        (abs(one.probability - 0.5), n) for n, one in enumerate(before) if one.verdict == "uncertain"
    )
    assert {n for n, one in enumerate(verdicts) if "llm" in one.signals} == {n for _, n in doubtful[:2]}
    summary = verdicts.summary
    assert (summary.llm_calls, summary.tokens_in, summary.left_out) == (2, 200, len(doubtful) - 2)


def test_an_opinion_with_no_evidence_decides_nothing():
    with ModelServer() as server:
        server.default = judges("true", 1.0)
        verdict = Agent(llm=server.url, prior=0.85).check("Ann", "born in", "Rome")
    assert verdict.verdict == "uncertain" and verdict.signals["llm"] > 0
    assert "opinion" in verdict.explanation


def test_a_bad_key_keeps_the_other_stages_work(workspace):
    with ModelServer() as server:
        server.default = fails(401, "bad key")
        verdicts = Agent.open(workspace, llm=server.url).verify(MIXED)
    assert verdicts == Agent.open(workspace, llm=None).verify(MIXED)
    assert len(verdicts.summary.failures) == 1


def test_an_interrupted_run_resumes_and_notices_a_changed_input(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "GRAPH_CHUNK", 2)
    examine, chunks = Cascade.examine, []

    def dying(cascade, claims):
        chunks.append(claims)
        if len(chunks) == 3:
            raise KeyboardInterrupt
        return examine(cascade, claims)

    def run(claims):
        stream = Agent.open(workspace, llm=server.url).stream(claims, resume=tmp_path / "partial")
        return [verdict for verdicts in stream for verdict in verdicts], stream.summary

    with ModelServer() as server:
        server.default = judges("false", 0.8)
        monkeypatch.setattr(Cascade, "examine", dying)
        with pytest.raises(KeyboardInterrupt):
            run(MIXED)
        verdicts, summary = run(MIXED)
        paid = len(server.requests)
        assert summary.resumed == 4
        assert verdicts == Agent.open(workspace, llm=server.url).verify(MIXED)
        assert len(server.requests) == paid
        changed, summary = run([("Lyon", "continent", "Asia"), *MIXED[1:]])
    assert changed[0].verdict != "supported" and summary.resumed == len(MIXED) - 2


def test_labels_stick_and_set_the_prior(agent, demo_files):
    places = [
        line.split("\t")[0]
        for line in (demo_files / "names.tsv").read_text("utf-8").splitlines()
        if "\tplace\t" in line
    ]
    rows = [
        {"head": place, "relation": "twinned with", "tail": "Lyon", "label": n % 5 > 0}
        for n, place in enumerate(places[:100])
    ]
    assert agent.teach(rows).labels == 100
    assert agent.check(places[0], "twinned with", "Lyon").reason == "rejected"
    unseen = agent.check(places[150], "twinned with", "Lyon")
    assert unseen.verdict == "uncertain" and 0.7 < unseen.probability < 0.85


def test_teaching_needs_labels(agent):
    with pytest.raises(InputError, match="label"):
        agent.teach(MIXED)


def test_predict_ranks_what_is_missing_and_says_why(agent):
    best = agent.predict("Ghent", "continent")[0]
    assert (best.tail, best.probability > 0.5) == ("Europe", True)
    assert "Belgium" in best.explanation and best.evidence
    assert {one.head for one in agent.predict(None, "continent", "Europe", limit=2)} == {"Lyon", "Ghent"}
    with pytest.raises(InputError, match="did you mean"):
        agent.predict("Ghentt", "continent")


def test_claims_clash_on_one_day_too():
    claims = [("Ann", "born in", "Rome"), ("Ann", "born in", "Oslo")]
    assert all(one.rivals for one in Agent(llm=None).verify(claims, as_of="2020-05-03"))


def test_a_prior_does_not_decide_against_the_evidence(workspace):
    leaning = [
        one for one in Agent.open(workspace, llm=None, prior=0.001).verify(MIXED) if one.signals["graph"] > 0
    ]
    assert leaning and "refuted" not in {one.verdict for one in leaning}


def test_half_a_character_costs_only_its_row(agent):
    assert [one.verdict for one in agent.verify([("A\udc80", "born in", "Ulm"), MIXED[0]])] == [
        "error",
        "supported",
    ]


def test_documents_are_neither_replaced_by_others_nor_mixed_with_the_workspace(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text(f'{{"id": "1", "text": "Text {name}."}}')
    agent = Agent.create(tmp_path / "ws", docs=tmp_path / "a.jsonl")
    [problem] = agent.add_documents(tmp_path).skipped
    assert "b.jsonl" in problem and agent.documents.get("1").text == "Text a."
