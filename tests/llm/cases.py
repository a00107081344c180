from kgagent.claims import Claim, Name
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.spans import ALWAYS
from kgagent.verdicts import Quote
from kgagent.verify.findings import Linked
from kgagent.verify.judging import Case

WORDING = Wording(Graph.build([]), {})
BORN = "Marie Curie was born in Warsaw in 1867."


def quote(text):
    return Quote("page", 0, len(text), text, None, "neutral")


def case(*passages, head="Marie Curie", relation="born in", tail="Warsaw", sourced=False, **fields):
    claim = Claim(head, relation, tail, text=" ".join(passages) if sourced else None)
    linked = Linked(claim, *(Name(part, part) for part in claim.triple), (-1, -1, -1), ALWAYS)
    return Case(linked, [quote(text) for text in passages], **fields)
