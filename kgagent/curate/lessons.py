"""Labels with what the stages found about each, stored so that fusion is refitted without reading again."""

from collections.abc import Iterator, Sequence

import numpy as np

from kgagent import progress
from kgagent.claims import Claim
from kgagent.graph.arrays import Arrays
from kgagent.store import tensors
from kgagent.store.records import Label
from kgagent.store.snapshot import Snapshot, subject
from kgagent.store.workspace import Workspace
from kgagent.verify import fusion
from kgagent.verify.batch import chunks
from kgagent.verify.cascade import Cascade, Chunk
from kgagent.verify.findings import Findings

Lesson = tuple[Label, bytes]

# One more decision hardly moves a fusion that has seen hundreds, and a refit takes seconds.
_GROWTH_BEFORE_REFIT = 0.05


def examined(cascade: Cascade, claims: Sequence[Claim]) -> Iterator[tuple[range, Chunk]]:
    """Run the stages that need no LLM, and yield each chunk with the places of its claims."""
    with progress.task("Checking claims", len(claims)) as advance:
        for start, some in chunks(cascade, claims):
            yield range(start, start + len(some)), cascade.examine(some)
            advance(len(some))


def problems_of(chunk: Chunk) -> list[str]:
    """Return why a stage or a claim failed. An outage also fails the claims that need it, in its words."""
    failures = (verdict.explanation for verdict in chunk.failed.values())
    return [problem for problem in (chunk.outage, *failures) if problem]


def findings_of(chunk: Chunk, at: int) -> Arrays:
    """Return for one claim each stage's log-odds, followed by its features."""
    ran = {stage: found for stage, found in chunk.findings.items() if not np.isnan(found.log_odds[at])}
    return {
        stage: np.append(found.log_odds[at], found.features[at]).astype(np.float32)
        for stage, found in ran.items()
    }


def stacked(claims: Sequence[Arrays]) -> dict[str, Findings]:
    """Join the `findings_of` many claims, as fusion takes them."""
    findings = {}
    for stage, width in {stage: len(row) for rows in claims for stage, row in rows.items()}.items():
        absent = np.full(width, np.nan, np.float32)
        # A release may change a stage's features; what was stored before is then of no use.
        table = np.stack([row if len(row := rows.get(stage, absent)) == width else absent for rows in claims])
        findings[stage] = Findings(table[:, 0].astype(np.float64), np.ascontiguousarray(table[:, 1:]), ())
    return findings


def refit_due(workspace: Workspace, snapshot: Snapshot, new: int) -> bool:
    seen, since = workspace.lessons(sorted(snapshot.lineage))
    return since + new > seen * _GROWTH_BEFORE_REFIT


def fitted(workspace: Workspace, snapshot: Snapshot, new: Sequence[Lesson]) -> Arrays:
    """Fit fusion on the stored labels and the `new` ones. Of several on one claim, the last counts."""
    stored = sorted(numbered for labels in snapshot.labels.values() for numbered in labels)
    data = workspace.findings([number for number, _ in stored])
    every = [*((label, data.get(number, b"")) for number, label in stored), *new]
    last: dict[object, Lesson] = {}
    for label, found in every:
        key = subject(label.fact.triple), label.fact[3:], label.text, label.source
        # A decision that does not reverse a taught label must not take it out of the fair sample.
        stands = key in last and last[key][0].taught and not label.taught
        if not (stands and label.holds in (None, last[key][0].holds)):
            last[key] = label, found
    usable = [(label, tensors.unpacked(found)) for label, found in last.values() if found]
    if not usable:
        return {}
    findings = stacked([rows for _, rows in usable])
    labels = [label for label, _ in usable]
    holds, taught, picked = np.array([(label.holds, label.taught, label.picked) for label in labels], bool).T
    return fusion.fit(findings, [label.fact.relation for label in labels], holds, taught, picked)
