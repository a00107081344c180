"""A verdict as `verdict.js` draws it: names for ids, quotes in context, and facts joined into chains."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from kgagent.claims import Triple
from kgagent.verdicts import Evidence, Quote, RulePath, Verdict

Record = dict[str, Any]
Names = Callable[[str], str]
Context = Callable[[Quote], str | None]

_AROUND = 140
# Context is shown as running text, so it stops where a paragraph, heading or table row does.
_BLOCK_EDGE = re.compile(r"\n\s*\n|^#+ .*\n|(?<=\|)\r?\n", re.M)
_LIVE = re.compile(r"(?:https?|file)://", re.I)


def no_context(quote: Quote) -> None:
    return None


def record(verdict: Verdict, *, names: Names = str, context: Context = no_context) -> Record:
    """Return what a page shows of a verdict, ready for JSON. What is empty is left out.

    Args:
        names: The name of an entity or relation, by its id.
        context: The text of the document that a quote is from.
    """
    claim = verdict.claim
    fields: Record = {
        "id": claim.id,
        "triple": named_triple(verdict, names),
        "statement": claim.statement,
        "when": f"{claim.valid_from or '…'} to {claim.valid_to or '…'}"
        if claim.valid_from or claim.valid_to
        else None,
        "verdict": verdict.verdict,
        "probability": verdict.probability,
        "reason": verdict.reason,
        "explanation": verdict.explanation,
        "evidence": [_evidence(item, verdict, names, context) for item in verdict.evidence],
        "signals": list(verdict.signals.items()),
        "suggestion": verdict.suggestion and [names(part) for part in verdict.suggestion],
        "rivals": list(verdict.rivals),
        "source": claim.source,
        "provider": claim.provider,
        "label": claim.label,
    }
    if fields["triple"] != list(claim.triple):
        fields["written"] = claim.triple
    return {key: value for key, value in fields.items() if value is not None and value != []}


def named_triple(verdict: Verdict, names: Names) -> list[str]:
    return [names(id) if id else text for id, text in zip(verdict.linked, verdict.claim.triple, strict=True)]


def _evidence(item: Evidence, verdict: Verdict, names: Names, context: Context) -> Record:
    if isinstance(item, Quote):
        return _quote(item, verdict.claim.text if item.document is None else context(item))
    head, _, tail = verdict.linked
    if isinstance(item, RulePath):
        chains = _chains(item.facts, head)
        rule = {"rule": item.rule, "confidence": item.confidence, "support": item.support}
        # The claim itself can then be drawn from one end to the other.
        rule["closes"] = len(chains) == 1 and (chains[0][0][0], chains[0][0][-1]) == (head, tail)
    else:
        chains, rule = (
            [chain for fact in item.facts for chain in _chains([fact], None)],
            {"rule": item.constraint},
        )
    drawn = [
        {
            "nodes": [names(node) for node in nodes],
            "edges": [[names(label), forward] for label, forward in edges],
        }
        for nodes, edges in chains
    ]
    return {"kind": item.kind, **rule, "chains": drawn}


def _quote(quote: Quote, text: str | None) -> Record:
    before = after = ""
    # The document may have been updated since, and its new text is no context for the old quote.
    if text and text[quote.start : quote.end] == quote.text:
        before = _BLOCK_EDGE.split(text[max(quote.start - _AROUND, 0) : quote.start])[-1]
        after = _BLOCK_EDGE.split(text[quote.end : quote.end + _AROUND])[0]
        if len(before) == _AROUND < quote.start:
            before = "…" + re.sub(r"^\S{0,20}\s+", " ", before)
        if len(after) == _AROUND < len(text) - quote.end:
            after = re.sub(r"\s\S{0,20}$", " ", after) + "…"
    link = quote.link if quote.link and _LIVE.match(quote.link) else None
    parts = {"before": before, "text": quote.text, "after": after}
    return {"kind": "quote", **parts, "document": quote.document, "link": link, "stance": quote.stance}


def _chains(facts: Iterable[Triple], start: str | None) -> list[tuple[list[str], list[tuple[str, bool]]]]:
    """Lay facts end to end from `start`: nodes, and between them each relation and if it points onward."""
    left = list(facts)
    chains = []
    while left:
        nodes = [start if start and any(start in fact[::2] for fact in left) else left[0][0]]
        edges = []
        while step := next((fact for fact in left if nodes[-1] in fact[::2]), None):
            left.remove(step)
            forward = step[0] == nodes[-1]
            edges.append((step[1], forward))
            nodes.append(step[2] if forward else step[0])
        chains.append((nodes, edges))
    return chains
