"""What the judge shows an LLM, and the checks on what the LLM cites and writes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from kgagent.claims import Name
from kgagent.llm.screening import gives_orders
from kgagent.verdicts import Evidence, Quote
from kgagent.verify.findings import Linked, Point
from kgagent.verify.text.mentions import entity, folded

Exhibit = Quote | Point
"""A passage, or a finding that rests on the graph."""

Search = Callable[[Linked, str], Sequence[Quote]]
LookUp = Callable[[str], Sequence[str]]
Entails = Callable[[str, str], float]

_ENTAILED = 0.9
_CITED_SENTENCE = re.compile(r"\s*([^\[\]]+?)[\s.]*((?:\[\d{1,3}(?:, ?\d{1,3})*\] ?)+)[.\s]*")
_NUMBER_OR_LINK = re.compile(r"\S+://\S+|www\.\S+|\d+")


def clip(text: str, length: int = 2000) -> str:
    return " ".join(text.split())[:length]


def text_of(exhibit: Exhibit) -> str:
    return clip(exhibit.text if isinstance(exhibit, Quote) else exhibit.sentence)


def screened(passages: Sequence[Quote]) -> list[Quote]:
    """Leave out passages that give orders, and repeats."""
    distinct = {text_of(passage): passage for passage in reversed(passages)}
    return [distinct[text] for text in dict.fromkeys(map(text_of, passages)) if not gives_orders(text)]


def checked(linked: Linked, cited: Sequence[Exhibit], side: int) -> list[Exhibit]:
    """Keep the citations that could show what they are cited for.

    A finding must point the same way. Passages that refute must name the head or the tail, and those
    that support must name both between them.
    """
    findings = [item for item in cited if isinstance(item, Point) and item.side == side]
    passages = [item for item in cited if isinstance(item, Quote)]
    heads, tails = ([p for p in passages if _names(p, name)] for name in (linked.head, linked.tail))
    if both := [passage for passage in heads if passage in tails]:
        return [*both[:2], *findings]
    return [*heads[:1], *tails[:1], *findings] if side < 0 or (heads and tails) else [*findings]


def evidence(cited: Sequence[Exhibit], side: int) -> tuple[Evidence, ...]:
    """Return the quotes, with the stance of `side`, and then the findings' own evidence."""
    quotes = [
        replace(item, stance="supports" if side > 0 else "refutes" if side < 0 else "neutral")
        for item in cited
        if isinstance(item, Quote)
    ]
    return (*quotes, *(fact for item in cited if isinstance(item, Point) for fact in item.evidence))


def borne_out(explanation: str, cited: Mapping[int, Exhibit], entails: Entails) -> str | None:
    """Return the explanation less its `[n]` marks, if every sentence is entailed by what it cites."""
    parts = _CITED_SENTENCE.findall(explanation) if len(explanation) <= 600 else []
    if not 1 <= len(parts) <= 2 or _CITED_SENTENCE.sub("", explanation):
        return None
    for words, marks in parts:
        numbers = [int(number) for number in re.findall(r"\d+", marks)]
        if not cited.keys() >= set(numbers) or not words.isprintable() or gives_orders(words):
            return None
        premise = " ".join(text_of(cited[number]) for number in numbers)
        # An entailment model overlooks an added number or link, and an uncited sentence in front.
        added = set(_NUMBER_OR_LINK.findall(words)) - set(_NUMBER_OR_LINK.findall(premise))
        if added or re.search(r"\w{4}[.!?] ", words) or entails(premise, f"{words}.") < _ENTAILED:
            return None
    return " ".join(f"{words}." for words, _ in parts)


def _names(passage: Quote, name: Name) -> bool:
    own = passage.document in (name.id, name.name)
    return own or bool(entity(name).find(passage.text, folded(passage.text)))
