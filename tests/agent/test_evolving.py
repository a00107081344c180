import json
import shutil

import pandas as pd
import pytest

from kgagent import Agent, InputError
from kgagent.curate.history import Edit
from kgagent.formats import as_dict, read_graph, verdict_writer
from kgagent.store.records import Fact

NEW = [
    ("Metz", "located in", "France"),
    ("Sophie Germain", "born in", "Paris"),
    ("Sophie Germain", "won", "a prize"),
]
PROBES = [
    ("Metz", "continent", "Europe"),
    ("Lyon", "continent", "Europe"),
    ("Sophie Germain", "born in", "Rome"),
    ("Max Planck", "occupation", "chemist"),
    ("France", "borders", "Spain"),
]


def dated(head, relation, tail, start=None, end=None):
    return {"head": head, "relation": relation, "tail": tail, "valid_from": start, "valid_to": end}


def test_an_accepted_fact_is_used_at_once_and_after_reopening(agent, tmp_path):
    assert agent.check(*PROBES[0]).verdict == "uncertain"
    receipt = agent.accept(NEW, who="ann", why="from the atlas")
    assert (receipt.version, receipt.added) == (2, 3)
    verdicts = agent.verify(PROBES)
    assert verdicts[0].probability > 0.8 and verdicts[2].verdict == "refuted"
    assert agent.log()[-1][2:4] == ("accept", "ann")
    agent.close()
    assert Agent.open(shutil.move(agent.folder, tmp_path / "moved"), llm=None).verify(PROBES) == verdicts


def test_accepting_twice_changes_nothing(agent):
    agent.accept(NEW)
    again = agent.accept([*NEW, ("METZ", "LOCATED_IN", "france")])
    assert (again.changed, agent.version) == (False, 2)


def test_rollback_restores_probabilities_exactly(agent):
    before = agent.verify(PROBES)
    agent.accept(NEW)
    after = agent.verify(PROBES)
    agent.remove([("Lyon", "located in", "France")])
    agent.refresh(effort="fast")
    assert agent.verify(PROBES) != after != before
    assert agent.rollback(1).version == 5
    assert agent.verify(PROBES) == before
    agent.rollback(2)
    assert agent.verify(PROBES) == after


def test_a_rejection_outlives_rollback_and_refresh_until_it_is_taken_back(agent):
    claim = {"head": "Lyon", "relation": "continent", "tail": "Europe"}
    supported = agent.check(**claim)
    agent.accept([claim | {"label": False}])
    agent.rollback(1)
    agent.refresh(effort="fast")
    assert agent.check("lyon", "continent", "Europe").reason == "rejected"
    assert agent.accept([supported]).held_back == [supported.claim.triple]
    agent.rollback(1, forget=True)
    assert agent.check(**claim) == supported


def test_only_a_person_can_confirm_a_fact(agent):
    agent.accept(agent.verify([("Lyon", "continent", "Europe"), ("Lyon", "continent", "Asia"), NEW[0]]))
    assert agent.diff(1, 2).added == [Fact("Lyon", "continent", "Europe")]
    assert agent.log()[-1].labels == 0
    assert "person" not in agent.check("Lyon", "continent", "Europe").signals
    agent.accept([NEW[0]])
    assert agent.check(*NEW[0]).verdict == "supported"
    agent.remove([NEW[0]])
    assert agent.check(*NEW[0]).verdict == "uncertain"


def test_of_two_supported_claims_that_conflict_neither_is_taken(agent):
    rows = [
        {"head": "Ann Lee", "relation": "born in", "tail": city, "text": f"Ann Lee was born in {city}."}
        for city in ("Rome", "Oslo")
    ]
    verdicts = agent.verify(rows)
    assert [one.verdict for one in verdicts] == ["supported"] * 2
    receipt = agent.accept(verdicts)
    assert (receipt.changed, len(receipt.held_back)) == (False, 2)


def test_an_empty_workspace_grows_a_graph(tmp_path):
    agent = Agent.create(tmp_path / "empty", llm=None)
    agent.accept(NEW[:2])
    agent.accept(NEW[2:])
    assert Agent.open(agent.folder).check(*NEW[2]).reason == "in graph"
    agent.remove(NEW)
    agent.refresh()
    assert agent.check(*NEW[0]).reason == "no evidence"


def test_a_declared_constraint_refutes(agent):
    claim = "Max Planck", "occupation", "chemist"
    assert agent.check(*claim).reason != "contradicted"
    agent.declare("Occupation", "single-valued")
    assert agent.check(*claim).reason == "contradicted"


def test_office_holders_conflict_only_while_they_overlap(agent):
    agent.accept([dated("Acme", "chief", "Ann", "2009")])
    agent.declare("chief", "single-valued")
    agent.accept([dated("Acme", "chief", "Bo", "2017")], close=True)
    assert agent.diff(3, 4).added == [
        Fact("Acme", "chief", "Ann", "2009", "2017"),
        Fact("Acme", "chief", "Bo", "2017"),
    ]
    assert agent.check("Acme", "chief", "Ann", as_of="2012").verdict == "supported"
    assert agent.check("Acme", "chief", "Ann", as_of="2020").verdict == "refuted"
    assert agent.check("Acme", "chief", "Bo", as_of="2012").verdict == "refuted"
    assert agent.check("Acme", "chief", "Cy", valid_from="2001", valid_to="2009").verdict == "uncertain"
    assert "ends before" in agent.accept([dated("Acme", "chief", "Di", "1999", "1990")]).problems[0]


def test_a_diff_names_its_changes(agent):
    def moved(old, new):
        facts = [fact.triple for _, fact, _ in agent.history(old)]
        agent.remove(facts)
        agent.accept([tuple(new if id == old else id for id in fact) for fact in facts])

    moved("Lille", "Rijsel")
    moved("Nantes", "Toulouse")
    agent.remove([("Croatia", "currency", "euro")])
    agent.accept([("Croatia", "currency", "kuna")])
    assert set(agent.diff(1, agent.version).edits) == {
        Edit("entity renamed", "Lille", "Rijsel"),
        Edit("entity merged", "Nantes", "Toulouse"),
        Edit("value replaced", "euro", "kuna", "Croatia", "currency"),
        Edit("entity new", None, "kuna"),
    }


def test_history_follows_a_fact_through_rollbacks(agent):
    agent.accept(NEW)
    agent.rollback(1)
    agent.rollback(2)
    assert [(one.version.number, one.added) for one in agent.history(NEW[0])] == [
        (2, True),
        (3, False),
        (4, True),
    ]


def test_export_has_provenance_at_any_version(agent, tmp_path):
    agent.accept(agent.verify([PROBES[1]]), who="ann", why="inferred")
    for version in 1, 2:
        agent.export(tmp_path / f"{version}.jsonl", at=version)
    old, new = ((tmp_path / f"{version}.jsonl").read_text("utf-8").splitlines() for version in (1, 2))
    last = json.loads(new[-1])
    assert new[:-1] == old
    assert (last["head"], last["who"], last["why"], last["version"]) == ("Lyon", "ann", "inferred", 2)
    assert last["probability"] >= 0.9 and last["evidence"]
    agent.export(tmp_path / "2.ttl")
    assert (tmp_path / "2.ttl").read_text("utf-8").count("rdf:Statement") == 1


WRONG = "Albert Einstein", "born in", "Vienna"
RIGHT = "Albert Einstein", "born in", "Ulm"


def claim(triple, **fields):
    return dict(zip(("head", "relation", "tail"), triple, strict=True)) | fields


def test_verdicts_in_any_form_are_never_taken_on_trust(agent, tmp_path):
    verdicts, path = agent.verify([WRONG, PROBES[1], RIGHT, NEW[0]]), tmp_path / "verdicts.csv"
    with verdict_writer(path) as write:
        write(verdicts)
    for form in pd.read_csv(path), list(map(as_dict, verdicts)), path, verdicts:
        assert (agent.accept(form).added, agent.log()[-1].labels) == (1, 0)
        agent.rollback(1)
    assert WRONG not in [fact.triple for fact in read_graph(path).facts]
    assert agent.remove(path).removed == 0
    assert agent.accept([verdicts[1], NEW[0]]).added == 2


def test_accepting_lifts_a_rejection_for_every_source(agent):
    agent.accept([claim(NEW[0], label=False)])
    assert agent.check(*NEW[0], text="Metz is in France.").reason == "rejected"
    agent.accept([NEW[0]])
    assert agent.check(*NEW[0], text="Metz is in France.").verdict == "supported"


def test_a_rejection_covers_other_spellings_and_a_later_id(agent, tmp_path):
    agent.accept([claim(("Gotham", "foundedOn", "3 May 1903"), label=False)])
    assert agent.check("GOTHAM", "FOUNDED_ON", "1903-05-03").reason == "rejected"
    (tmp_path / "names.tsv").write_text("id\tname\nQ77\tGotham\n")
    agent.accept([("Q77", "located in", "France")], names=tmp_path / "names.tsv")
    assert agent.check("Q77", "founded on", "1903-05-03").reason == "rejected"


def test_rejecting_an_extraction_removes_only_the_fact_that_came_from_it(agent):
    text = "Einstein liked sailing."
    assert agent.accept([claim(RIGHT, text=text, label=False)]).removed == 0
    assert (agent.check(*RIGHT, text=text).reason, agent.check(*RIGHT).reason) == ("rejected", "in graph")
    agent.accept([claim(NEW[0], text=text)])
    assert agent.accept([claim(NEW[0], text=text, label=False)]).removed == 1
    assert agent.check(*NEW[0]).reason == "rejected"


def test_rollback_does_not_bring_a_rejected_fact_back(agent):
    fact = "Lyon", "located in", "France"
    before = agent.verify(PROBES)
    agent.accept([claim(fact, label=False)])
    agent.accept(NEW)
    agent.rollback(1)
    assert not agent.knowledge.stores(fact) and not agent.knowledge.stores(NEW[0])
    agent.rollback(1, forget=True)
    assert agent.verify(PROBES) == before


def test_accepting_taught_claims_leaves_the_prior_alone(agent):
    rows = [claim((f"town {n}", "near", "Lyon"), label=n % 4 > 0) for n in range(64)]
    agent.teach(rows[:60])
    agent.accept([claim((row["head"], "near", "Lyon")) for row in rows[:60] if row["label"]])
    agent.teach(rows[60:])
    assert 0.65 < agent.check("Ann", "near", "Bo").probability < 0.8


def test_closing_waives_no_constraint_for_an_undated_claim(agent):
    verdict = agent.check(*PROBES[1])
    agent.accept([("Lyon", "continent", "Asia")])
    agent.declare("continent", "single-valued")
    assert agent.accept([verdict], close=True).held_back == [PROBES[1]]


def test_a_rollback_does_not_revive_a_rejection_that_was_taken_back(agent):
    fact = {"head": "Lyon", "relation": "located in", "tail": "France"}
    agent.accept([fact | {"label": False}])
    agent.accept([fact])
    assert agent.rollback(1).removed == 0
    assert agent.check(**fact).reason == Agent.open(agent.folder, llm=None).check(**fact).reason == "in graph"


def test_closing_leaves_several_values_alone(agent):
    receipt = agent.accept([dated("France", "borders", "Atlantis", "2020")], close=True)
    assert (receipt.added, receipt.removed) == (1, 0) and "several open values" in receipt.advice


def test_a_decision_sticks_though_its_text_cannot_be_read(workspace, tmp_path):
    agent = Agent.open(workspace, llm=None, reader=str(tmp_path))
    claim = {"head": "Lyon", "relation": "twin of", "tail": "Rome", "text": "Lyon is far from Rome."}
    assert agent.accept([claim | {"label": False}]).problems == []
    assert agent.check(**claim).reason == "rejected"


def test_a_declaration_that_looks_mistaken_is_questioned(agent):
    assert "No entity has the type 'citty'" in agent.declare("capital", "range", "citty").advice
    assert agent.declare("capital", "range", "Continent").advice is None
    agent.declare("borders", "symmetric")
    with pytest.raises(InputError, match="declared symmetric already"):
        agent.declare("borders", "asymmetric")


def test_names_given_later_replace_the_stored_ones(agent, tmp_path):
    (tmp_path / "names.csv").write_text("id,name\nLyon,Lugdunum\n")
    agent.accept([], names=tmp_path / "names.csv")
    for each in agent, Agent.open(agent.folder, llm=None):
        assert each.check("lugdunum", "continent", "Europe").linked[0] == "Lyon"
        assert "did you mean “Lugdunum”" in each.check("Lugdunm", "continent", "Europe").explanation
    assert agent.diff(1, 2).edits == [Edit("entity renamed", "Lyon", "Lugdunum", "Lyon")]
    agent.rollback(1)
    assert agent.check("Lugdunum", "continent", "Europe").linked[0] is None


def test_an_undo_is_refused_once_another_change_has_come(agent):
    mine = agent.accept(NEW[:1]).version
    agent.accept(NEW[1:])
    with pytest.raises(InputError, match="has changed since"):
        agent.rollback(1, latest=mine)
    assert agent.version == 3


def test_undoing_a_mistaken_accept_restores_a_rejection_that_an_earlier_rollback_kept(agent):
    fact = {"head": "Lyon", "relation": "continent", "tail": "Europe"}
    agent.accept([fact | {"label": False}])
    kept = agent.rollback(1).version
    agent.accept([fact])
    agent.rollback(kept)
    assert agent.check(**fact).reason == Agent.open(agent.folder, llm=None).check(**fact).reason == "rejected"
