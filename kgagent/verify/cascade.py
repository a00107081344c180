"""The stages that one chunk of claims goes through. One claim is a chunk of one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Claim, Name
from kgagent.errors import InputError, ModelError
from kgagent.settings import Settings
from kgagent.spans import ALWAYS
from kgagent.store.records import Label
from kgagent.verdicts import Quote, Reason, Verdict
from kgagent.verify.explanation import SURE, Weighed, explained, links, logit
from kgagent.verify.findings import Findings, Linked
from kgagent.verify.knowledge import Knowledge
from kgagent.verify.sources import Sources

if TYPE_CHECKING:
    from kgagent.verify.providers import Agreement


class Chunk(NamedTuple):
    """Claims on their way to verdicts.

    Attributes:
        failed: The `error` verdicts, by their place among the claims. All else is about the rest.
        labels: The word of a person that settles each claim, if any.
        findings: By stage.
        outage: Why a stage could not run, with the remedy.
    """

    failed: dict[int, Verdict]
    linked: list[Linked]
    labels: list[Label | None]
    findings: dict[str, Findings]
    outage: str | None = None

    def passages(self, place: int) -> Sequence[Quote]:
        return self.findings["text"].passages[place] if "text" in self.findings else ()


@dataclass
class Cascade:
    """Checks claims against one version.

    Attributes:
        sources: Without them, only the graph is asked.
        as_of: The date that undated claims are about.
        names: What the claims' own file calls things that the graph lacks.
        agreement: What the providers of the whole batch say.
        ignore_labels: Judge even what a person has settled, in order to learn from it.
    """

    knowledge: Knowledge
    settings: Settings
    sources: Sources | None = None
    as_of: str | None = None
    names: Mapping[str, Name] = field(default_factory=dict)
    agreement: "Agreement | None" = None
    ignore_labels: bool = field(default=False, kw_only=True)

    def link(self, claim: Claim) -> Linked:
        linked = self.knowledge.link(claim, self.as_of)
        if not self.names:
            return linked
        given = zip((linked.head, linked.relation, linked.tail), linked.row, strict=True)
        head, relation, tail = (self.names.get(name.id, name) if n < 0 else name for name, n in given)
        return linked._replace(head=head, relation=relation, tail=tail)

    def context(self) -> object:
        """Return all that decides a verdict before the LLM, apart from the claim."""
        from importlib.metadata import version

        settings = {name: value for name, value in vars(self.settings).items() if not name.startswith("llm_")}
        documents = self.sources.library.revision() if self.sources else None
        return version("kgagent"), self.knowledge.snapshot.stamp, settings, documents, self.as_of, self.names

    def verdicts(self, claims: Sequence[Claim]) -> list[Verdict]:
        """Return verdicts from every stage but the LLM."""
        chunk = self.examine(claims)
        return merged(chunk, self.decide(chunk))

    def examine(self, claims: Sequence[Claim]) -> Chunk:
        """Link claims, and run the stages that need no LLM."""
        knowledge, sources = self.knowledge, self.sources
        failed, linked = {}, []
        for place, claim in enumerate(claims):
            try:
                if claim.problem:
                    raise InputError(claim.problem)
                if sources and claim.source and not claim.text:
                    sources.document(claim.source)
                linked.append(self.link(claim))
            except InputError as error:
                failed[place] = Verdict(claim, "error", None, "bad input", str(error))
        labels = [None if self.ignore_labels else knowledge.label(one) for one in linked]
        findings: dict[str, Findings] = {}
        if linked and knowledge.structure:
            findings["graph"] = knowledge.structure.assess(linked)
        if any(one.span != ALWAYS for one in linked):
            findings["time"] = knowledge.timing.assess(linked)
        if self.agreement:
            findings["providers"] = self.agreement.assess([one.claim for one in linked])
        searchable = sources is not None and sources.searchable
        if sources and (searchable or any(one.claim.sourced for one in linked)):
            wanted = [
                label is None and (one.claim.sourced or (searchable and not knowledge.ambiguous(one)))
                for one, label in zip(linked, labels, strict=True)
            ]
            try:
                if any(wanted):
                    findings["text"] = sources.read(linked, np.array(wanted), knowledge.wording)
            except ModelError as error:
                # The graph can still answer, but not for a claim that stands or falls by its own text.
                unread = [replace(claim, problem=str(error)) if claim.sourced else claim for claim in claims]
                return replace(self, sources=None).examine(unread)._replace(outage=str(error))
        return Chunk(failed, linked, labels, findings)

    def decide(self, chunk: Chunk) -> list[Verdict]:
        """Fuse and explain what the stages found: one verdict for each linked claim."""
        knowledge, linked, findings = self.knowledge, chunk.linked, chunk.findings
        if not linked:
            return []
        relations = [one.relation.id for one in linked]
        _, moved = knowledge.fusion.fuse(findings, relations, self.settings.prior)
        prior = moved["prior"].tolist() if "prior" in moved else [0.0] * len(linked)
        stages = [
            (
                stage.partition(":")[0],
                (~np.isnan(found.log_odds)).tolist(),
                moved[stage].tolist(),
                found.points,
            )
            for stage, found in findings.items()
        ]
        ceilings = self._ceilings(linked, findings, relations, moved)
        stored = knowledge.graph.contains(np.array([one.row for one in linked], np.int32)).tolist()
        taught = bool(knowledge.snapshot.fusion)
        verdicts = []
        for place, (one, label) in enumerate(zip(linked, chunk.labels, strict=True)):
            if label:
                verdicts.append(self._settled(one, label))
                continue
            signals = {"prior": prior[place]} if prior[place] else {}
            points = {}
            for stage, ran, moves, found in stages:
                if ran[place]:
                    signals[stage], points[stage] = moves[place], found[place]
            known = min(one.row) >= 0
            is_stored = stored[place] and (
                one.span == ALWAYS or any(span.may_overlap(one.span) for span in knowledge.times(one))
            )
            notes = [point for found in points.values() for point in found if not point.side]
            if not known and not one.claim.sourced:
                notes = [*knowledge.notes(one), *notes]
            weighed = Weighed(one, signals, points, notes, is_stored, taught and known, ceilings[place])
            verdicts.append(explained(weighed, self.settings))
        return verdicts

    def _ceilings(
        self,
        linked: Sequence[Linked],
        findings: Mapping[str, Findings],
        relations: Sequence[str],
        moved: Mapping[str, NDArray[np.float64]],
    ) -> list[float]:
        """Being plausible cannot rescue a claim that its own source does not state, or wrong dates."""
        ceilings = np.full(len(linked), math.inf)
        reading = {stage: found for stage, found in findings.items() if stage.startswith(("text", "llm"))}
        if "time" in findings:
            from kgagent.verify import timing

            # The graph cannot see what a quote says of the dates.
            read = np.sum([moved[stage] for stage in reading], axis=0)
            others = np.sum([move for stage, move in moved.items() if stage != "time"], axis=0)
            ceilings = timing.ceilings(findings["time"], others) + np.maximum(read, 0)
        if any(sourced := [one.claim.sourced for one in linked]):
            stated, _ = self.knowledge.fusion.fuse(reading, relations, self.settings.prior)
            ceilings = np.where(sourced, stated, ceilings)
        return list(ceilings.tolist())

    def _settled(self, linked: Linked, label: Label) -> Verdict:
        claim, settings = linked.claim, self.settings
        if label.holds:
            probability, signals = max(SURE, settings.supported), {"person": round(logit(SURE), 3)}
            stored = self.knowledge.stores(linked.ids)
            words = (
                "It is in the graph, and a person confirmed it." if stored else "A person labelled it true."
            )
            reason: Reason = "in graph" if stored else "confirmed"
            return Verdict(claim, "supported", probability, reason, words, (), signals, None, links(linked))
        probability, signals = min(round(1 - SURE, 4), settings.refuted), {"person": round(-logit(SURE), 3)}
        words = "A person labelled it false." if label.taught else "A person rejected it."
        return Verdict(claim, "refuted", probability, "rejected", words, (), signals, None, links(linked))


def merged(chunk: Chunk, verdicts: list[Verdict]) -> list[Verdict]:
    """Put the `error` verdicts back in their places."""
    if not chunk.failed:
        return verdicts
    rest = iter(verdicts)
    return [chunk.failed.get(place) or next(rest) for place in range(len(verdicts) + len(chunk.failed))]
