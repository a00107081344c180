"""One version of a workspace, ready to answer claims."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kgagent.claims import Claim, Name, Triple
from kgagent.graph.linking import Linker, Match
from kgagent.graph.names import quoted, shortened
from kgagent.graph.wording import Wording
from kgagent.settings import Settings
from kgagent.spans import ALWAYS, Span
from kgagent.store.records import Label
from kgagent.store.snapshot import Snapshot, subject
from kgagent.verify.findings import Linked, Point
from kgagent.verify.fusion import Fusion

if TYPE_CHECKING:
    from kgagent.verify.structure import Structure
    from kgagent.verify.timing import Timing


class Knowledge:
    """What is derived from a snapshot, each part on first use."""

    def __init__(self, snapshot: Snapshot, settings: Settings, earlier: "Knowledge | None" = None) -> None:
        self.snapshot = snapshot
        self.graph = snapshot.graph
        self.linker: Linker = Linker(self.graph, earlier.linker if earlier else None)
        self.wording = Wording(self.graph, settings.wording)
        self.fusion = Fusion(snapshot.fusion)
        self._shapes: dict[str, tuple[bool, bool]] = {}

    @cached_property
    def structure(self) -> "Structure | None":
        """The graph's models; None until it has had a fact."""
        if not self.snapshot.models:
            return None
        from kgagent.verify.structure import Structure

        return Structure(self.graph, self.snapshot.models, self.wording)

    @cached_property
    def timing(self) -> "Timing":
        from kgagent.verify.timing import Timing

        return Timing(self.graph, self.wording)

    def link(self, claim: Claim, as_of: str | None = None) -> Linked:
        """Tie a claim to the graph. One with no dates of its own is about `as_of`."""
        linker = self.linker
        head, relation, tail = (
            linker.entity(claim.head),
            linker.relation(claim.relation),
            linker.entity(claim.tail),
        )
        if relation.number >= 0:
            if len(head.candidates) > 1:
                head = linker.settled(claim.head, 2 * relation.number)
            if len(tail.candidates) > 1:
                tail = linker.settled(claim.tail, 2 * relation.number + 1)
        if claim.valid_from or claim.valid_to:
            span = Span.parse(claim.valid_from, claim.valid_to)
        else:
            span = Span.parse(as_of, as_of) if as_of else ALWAYS
        return Linked(
            claim, head.name, relation.name, tail.name, (head.number, relation.number, tail.number), span
        )

    def _unlinked(self, linked: Linked) -> list[Match]:
        """Return the head, relation and tail, less those that were tied to exactly one id."""
        linker, claim = self.linker, linked.claim
        lookups = linker.entity, linker.relation, linker.entity
        found = (
            find(text)
            for find, text, n in zip(lookups, claim.triple, linked.row, strict=True)
            if n < 0 and text
        )
        return [match for match in found if len(match.candidates) != 1]

    def ambiguous(self, linked: Linked) -> bool:
        return min(linked.row) < 0 and any(match.candidates for match in self._unlinked(linked))

    def notes(self, linked: Linked) -> list[Point]:
        """Say which names could not be linked, the ambiguous ones first."""
        graph, linker = self.graph, self.linker
        notes, missing, hints = [], [], []
        for name, _, candidates in self._unlinked(linked):
            if candidates:
                options = " or ".join(_described(graph.name(id)) for id in candidates[:5])
                more = f", or {len(candidates) - 5} more" if len(candidates) > 5 else ""
                words = f"{_shown(name.id)} could be {options}{more}; write the id of the one you mean."
                notes.append(Point(0, "ambiguous entity", words))
            elif len(graph):
                is_relation = name.id == linked.relation.id
                missing.append(f"no {'relation' if is_relation else 'entity'} {_shown(name.id)}")
                if near := (linker.near_relation if is_relation else linker.near)(name.id):
                    hints.append(_shown(near.name))
                elif is_relation:
                    some = ", ".join(quoted(graph.name(id)) for id in graph.relation_ids[:3])
                    missing[-1] += f" (it has {some}{' and more' * (len(graph.relations) > 3)})"
        if missing:
            hint = f"; did you mean {' and '.join(hints)}?" if hints else "."
            notes.append(Point(0, "no evidence", f"The graph has {' and '.join(missing)}{hint}"))
        return notes

    def shape(self, relation: str) -> tuple[bool, bool]:
        """Return whether a relation, as written, has one value, and whether it has one direction."""
        if relation not in self._shapes:
            name, number, _ = self.linker.relation(relation)
            single, asymmetric = self.wording.phrase(name).once, False
            if number >= 0 and self.structure:
                single = single or self.structure.constraints.single_valued(number)
                asymmetric = self.structure.constraints.asymmetric(number)
            self._shapes[relation] = single, asymmetric
        return self._shapes[relation]

    def label(self, linked: Linked) -> Label | None:
        """Return the last word of a person that settles this claim."""
        labels = self.snapshot.labels
        if not labels:
            return None
        # A label on something that the graph lacked at the time is filed under its name.
        keys = {subject(linked.ids), subject((linked.head.name, linked.relation.name, linked.tail.name))}
        claim, confirmed = linked.claim, False
        for _, label in sorted([one for key in keys for one in labels.get(key, ())], reverse=True):
            if label.holds is None:
                return None
            covered = Span.parse(label.fact.valid_from, label.fact.valid_to).covers(linked.span)
            if label.holds and not label.taught:
                # A confirmation lasts only as long as its fact, which a newer value may have closed.
                covered = covered and any(span.covers(linked.span) for span in self.times(linked))
            if not covered and not (label.holds and linked.span == ALWAYS):
                continue
            same_text = (label.text, label.source) == (claim.text, claim.source)
            if label.holds:
                # That a fact is true does not mean that this claim's own text states it.
                if same_text or not claim.sourced:
                    return label
                confirmed = True
            elif not label.claim.sourced:
                if not confirmed:
                    return label
            # Rejecting an extraction leaves the fact to other texts, and to the graph if it is stored.
            elif same_text or not (label.taught or claim.sourced or self.stores(linked.ids)):
                return label
        return None

    def stores(self, triple: Triple) -> bool:
        return bool(self.graph.contains(np.array([self.link(Claim(*triple)).row], np.int32))[0])

    def times(self, linked: Linked) -> tuple[Span, ...]:
        """Return when the graph says that a stored claim holds."""
        return self.graph.spans.get(linked.row, (ALWAYS,))

    def sentence(self, triple: Triple) -> str:
        """Word a triple of ids."""
        name = self.graph.name
        return self.wording.sentence(name(triple[0]).name, name(triple[1]), name(triple[2]).name)


def _shown(text: str) -> str:
    return f"“{shortened(text)}”"


def _described(name: Name) -> str:
    detail = name.description or ", ".join(name.types[:2])
    return f"{name.id} ({name.name}{', ' + detail if detail else ''})"
