"""`teach`: learning from a fair sample of labelled claims."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from kgagent.claims import Claim
from kgagent.curate.desk import Desk
from kgagent.curate.editing import Receipt
from kgagent.curate.lessons import Lesson, examined, findings_of, fitted, problems_of
from kgagent.errors import InputError
from kgagent.formats import Layout, Source
from kgagent.store import tensors
from kgagent.store.records import Change, Fact, Label
from kgagent.verify.cascade import Cascade, Chunk

if TYPE_CHECKING:
    from kgagent.verify.referee import Doubt, Referee


def taught(desk: Desk, labelled: Source, layout: Layout | None, who: str | None) -> Receipt:
    read, names = desk.reader(labelled, layout)
    claims = list(read())
    if all(claim.label is None for claim in claims):
        problem = next((claim.problem for claim in claims if claim.problem), None)
        raise InputError(problem or "No claim has a label. Add a `label` column of true and false.")
    cascade = replace(desk.cascade(names), ignore_labels=True)
    # The slow part needs no lock: lessons stay valid if the graph changes meanwhile.
    lessons, problems = _lessons(cascade, claims, desk.referee(cascade) if desk.settings.asks_llm else None)

    def change() -> Change | None:
        if not lessons:
            return None
        fusion = fitted(desk.workspace, desk.knowledge().snapshot, lessons)
        return Change("teach", labels=lessons, fusion=fusion)

    receipt = replace(desk.write(change, who), problems=problems)
    if lessons and not desk.knowledge().snapshot.fusion:
        receipt.advice = "The labels are kept, but learning takes at least 10, both true and false."
    return receipt


def _lessons(
    cascade: Cascade, claims: Sequence[Claim], referee: "Referee | None"
) -> tuple[list[Lesson], list[str]]:
    """Run the stages on labelled claims. Return what can be learned from, and why the rest cannot."""
    from kgagent.verify.referee import doubts

    found: dict[int, Lesson] = {}
    problems: list[str] = []
    doubtful: list[Doubt] = []

    def take(chunk: Chunk, places: Sequence[int]) -> None:
        problems.extend(problems_of(chunk))
        linked = (place for at, place in enumerate(places) if at not in chunk.failed)
        for at, (place, one) in enumerate(zip(linked, chunk.linked, strict=True)):
            claim = one.claim
            if claim.label is None:
                problems.append(f"{', '.join(claim.triple)}: has no label. Write true or false.")
            elif cascade.knowledge.ambiguous(one) and not claim.sourced:
                problems.append(f"{', '.join(claim.triple)}: a name is ambiguous. Write the id.")
            else:
                label = Label(Fact.of(one.ids, claim), claim.label, True, claim.text, claim.source)
                found[place] = label, tensors.packed(findings_of(chunk, at))

    for places, chunk in examined(cascade, claims):
        take(chunk, places)
        if referee:
            decided, wording = cascade.decide(chunk), cascade.knowledge.wording
            doubtful += doubts(chunk, decided, places.start, wording, named=referee.judge.llm.named)
    if referee and doubtful:
        picked, _ = referee.pick(doubtful)
        take(referee.judged([claims[place] for place in picked]), picked)
        problems += [referee.judge.stopped] if referee.judge.stopped else []
    return list(found.values()), list(dict.fromkeys(problems))
