"""The facts that a graph most likely lacks, with the reasons for each."""

from dataclasses import dataclass

from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.verdicts import Evidence
from kgagent.verify.explanation import SURE
from kgagent.verify.knowledge import Knowledge

_SEEN = 10  # Answers that are assessed even for a shorter list, as the first may be refuted.


@dataclass(frozen=True, slots=True)
class Prediction:
    """A missing fact in the graph's ids. `name` is that of the predicted entity.

    `probability` is the chance that it is the missing answer, if one is missing. It is a hundredth
    of that for an answer that a constraint refutes.
    """

    head: str
    relation: str
    tail: str
    name: str
    probability: float
    explanation: str
    evidence: tuple[Evidence, ...]


def predictions(
    knowledge: Knowledge, head: str | None, relation: str, tail: str | None, limit: int
) -> list[Prediction]:
    """Rank answers for whichever of head and tail is None. What a person rejected is left out."""
    given = tail if head is None else head
    if given is None or (head is not None and tail is not None) or limit < 1:
        raise InputError("Give either the head or the tail, and a limit of at least 1.")
    graph, structure = knowledge.graph, knowledge.structure
    linked = knowledge.link(Claim(head or "", relation, tail or ""))
    entity, number = linked.row[2 if head is None else 0], linked.row[1]
    if not structure or entity < 0 or number < 0:
        notes = [note.sentence for note in knowledge.notes(linked)]
        raise InputError(" ".join(notes) or f"The graph has no facts about {given!r} to predict from.")
    rejected = sum(not labels[-1][1].holds for labels in knowledge.snapshot.labels.values())
    answers, chances = structure.predictor.candidates(
        entity, 2 * number + (head is None), max(limit, _SEEN) + min(rejected, 50)
    )
    rows = [
        (answer, number, entity) if head is None else (entity, number, answer) for answer in answers.tolist()
    ]
    claims = [knowledge.link(Claim(*graph.fact(*row))) for row in rows]
    found = []
    for claim, chance, points in zip(
        claims, chances.tolist(), structure.assess(claims).points if claims else (), strict=True
    ):
        if (label := knowledge.label(claim)) and not label.holds:
            continue
        refuting = [point for point in points if point.firm][:1]
        shown = refuting or [point for point in points if point.side > 0][:2]
        chance *= 1 - SURE if refuting else 1
        explanation = " ".join(point.sentence for point in shown) or "Only the embedding suggests it."
        evidence = tuple(item for point in shown for item in point.evidence)
        name = (claim.head if head is None else claim.tail).name
        found.append(Prediction(*claim.ids, name, round(chance, 4), explanation, evidence))
    return sorted(found, key=lambda one: -one.probability)[:limit]
