import numpy as np
import pytest

from kgagent.claims import Claim, Name
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.spans import Span
from kgagent.verify.findings import Linked
from kgagent.verify.logistic import sigmoid
from kgagent.verify.structure import Structure
from kgagent.verify.structure.training import build


class Judge:
    """A graph with its models, asked about claims by their ids."""

    def __init__(self, graph, arrays=None):
        self.graph, self.arrays = graph, build(graph, "fast") if arrays is None else arrays
        self.structure = Structure(graph, self.arrays, Wording(graph, {}))

    def assess(self, triples, span=None):
        graph, linked = self.graph, []
        for head, relation, tail in triples:
            row = (
                graph.entities.get(head, -1),
                graph.relations.get(relation, -1),
                graph.entities.get(tail, -1),
            )
            names = map(graph.name, (head, relation, tail))
            linked.append(Linked(Claim(head, relation, tail), *names, row, span or Span()))
        return self.structure.assess(linked)

    def __call__(self, *triple, span=None):
        """Return one claim's probability and points."""
        found = self.assess([triple], span)
        return sigmoid(found.log_odds)[0], found.points[0]

    def changed(self, added=(), removed=()):
        graph, gained = self.graph.extended(added)
        lost = graph.extended(removed)[1]
        graph, arrays = graph.changed(gained, lost), dict(self.arrays)
        patched(arrays, self.structure.update(graph, gained, lost))
        return Judge(graph, arrays)


@pytest.fixture
def judge():
    return lambda *parts: Judge(Graph.build(*parts))


@pytest.fixture(scope="session")
def world():
    """People who live in towns and speak their land's language. Those from 180 on have none stored."""
    rng = np.random.default_rng(0)
    facts = [(f"town{town}", "located in", f"land{town % 6}") for town in range(24)]
    facts += [(f"land{land}", "official language", f"tongue{land}") for land in range(6)]
    for person in range(200):
        facts += [
            (f"p{person}", "born in", f"town{person % 24}"),
            (f"p{person}", "age", str(20 + person % 60)),
        ]
        facts += [(f"p{person}", "likes", f"dish{dish}") for dish in rng.choice(12, 2, replace=False)]
        facts += [(f"p{person}", "speaks", f"tongue{person % 6}")] * (person < 180)
    names = [Name(f"p{person}", f"Person {person}", types=("person",)) for person in range(200)]
    names += [Name(f"town{town}", f"Town {town}", types=("town",)) for town in range(24)]
    return Judge(Graph.build(facts, names))
