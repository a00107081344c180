"""Rules and predictions through a workspace."""

import pytest

from kgagent import Agent, InputError
from kgagent.curate import proposals
from kgagent.llm import LocalLLM
from kgagent.llm.cache import Cache
from kgagent.store import workspace as store


def test_a_local_model_gets_one_relation_a_call_while_others_may_write(agent, workspace, monkeypatch):
    prompts = []

    class Writer(LocalLLM):
        def generate(self, prompt, max_tokens):
            prompts.append(prompt.rpartition("Relations:")[2])
            with Agent.open(workspace, llm=None) as other:
                other.declare("borders", "symmetric")
            return "range(born_in, place)"

    monkeypatch.setattr(store, "WAIT_SECONDS", 0.1)
    monkeypatch.setattr(proposals, "proposer", lambda *given: Writer("writer", Cache(None), named=True))
    [outcome] = agent.rules.propose(["born in", "currency"])
    assert outcome == ("range(born in, place)", "kept", "holds in 65 of 65 cases")
    assert len(prompts) == 4 and "born_in" in prompts[1] and "currency" not in prompts[1]
    assert {one.kind for one in agent.knowledge.graph.declarations} == {"symmetric", "range"}


def test_the_last_word_on_a_constraint_stands(agent):
    def declared():
        return {one.kind for one in agent.knowledge.graph.declarations}

    agent.rules.decide("irreflexive(borders)", "disabled")
    agent.declare("borders", "irreflexive")
    agent.rules.decide("single-valued(capital)", "approved")
    assert declared() == {"irreflexive", "single-valued"}
    agent.rules.decide("irreflexive(borders)", "disabled")
    assert declared() == {"single-valued"}


def test_a_constraint_cannot_be_approved_beside_its_opposite(agent):
    agent.declare("capital", "asymmetric")
    with pytest.raises(InputError, match=r"asymmetric\(capital\) is declared"):
        agent.rules.decide("symmetric(capital)", "approved")


def test_a_prediction_that_a_constraint_refutes_is_not_offered_as_likely(agent):
    [best] = agent.predict("Lyon", "located in", limit=1)
    assert best.probability <= 0.01 and "France" in best.explanation
