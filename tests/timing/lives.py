"""Made-up people with dated facts, and a way to ask the time stage about them."""

import random

from kgagent.claims import Claim
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.spans import ALWAYS, Span
from kgagent.verify.findings import Linked
from kgagent.verify.timing import Timing


def dated(head, relation, tail, start=None, end=None):
    return Claim(head, relation, tail, valid_from=start and str(start), valid_to=end and str(end))


def lives(count):
    """Each is born, plays for three clubs in a row, marries and dies. Ann lives from 1900 to 1980."""
    rng = random.Random(0)
    facts = [dated("Ann", "born in", "Oslo", "1900-05-03", "1900-05-03")]
    facts += [dated("Ann", "plays for", "club 0", 1919, 1923), dated("Ann", "died in", "Rome", 1980, 1980)]
    for number in range(count):
        person, born = f"person {number}", rng.randrange(1800, 1930)
        facts.append(dated(person, "born in", f"town {number}", born, born))
        year = born + rng.randrange(17, 22)
        for club in rng.sample(range(40), 3):
            facts.append(dated(person, "plays for", f"club {club}", year, year := year + rng.randrange(2, 6)))
        wedding = born + rng.randrange(20, 40)
        facts.append(
            dated(person, "married to", f"partner {number}", wedding, wedding + rng.randrange(2, 20))
        )
        died = born + rng.randrange(60, 90)
        facts.append(dated(person, "died in", f"city {number}", died, died))
    return facts


def assess(facts, *claims, as_of=None):
    graph = Graph.build(facts)

    def linked(claim):
        head, relation, tail = claim.triple
        row = graph.entities.get(head, -1), graph.relations.get(relation, -1), graph.entities.get(tail, -1)
        span = Span.parse(claim.valid_from, claim.valid_to)
        span = Span.parse(as_of, as_of) if span == ALWAYS else span
        return Linked(claim, *map(graph.name, claim.triple), row, span)

    return Timing(graph, Wording(graph, {})).assess([linked(claim) for claim in claims])
