"""From a reason such as "a capital can't be a country" to the constraint that it states."""

import re

from kgagent.chat.understanding import Understanding
from kgagent.claims import Constraint, Declaration, Name, Triple
from kgagent.graph.names import relation_words

_CANNOT = r"(?:can ?not|can't|can never|must not|mustn't)"
_A = r"(?:an? |the |every )?"
_RULES: list[tuple[Constraint, str]] = [
    ("single-valued", r".*\b(?:only|just|exactly|at most)(?: have| has)? one (?P<relation>.+)"),
    ("single-valued", rf".*{_CANNOT} have (?:two|several|more than one) (?P<relation>.+)"),
    ("single-valued", r".*\bonly (?P<relation>.+) (?:one \w+|once)"),
    (
        "irreflexive",
        rf"(?:nothing can|nobody can|.*{_CANNOT}) (?P<relation>.+) (?:it|him|her|them)sel(?:f|ves)",
    ),
    ("not-range", rf"{_A}(?P<relation>.+?) (?:{_CANNOT} be|is never|are never) (?!\w+ in$){_A}(?P<type>.+)"),
    (
        "range",
        rf"{_A}(?P<relation>.+?) (?:must be|has to be|have to be|is always|are always) {_A}(?P<type>.+)",
    ),
    ("not-domain", rf"{_A}(?P<type>.+?) (?:{_CANNOT}|do(?:es)?(?:n't| not)) (?P<relation>.+)"),
    ("domain", rf"only {_A}(?P<type>.+?) (?:can|has|have) (?P<relation>.+)"),
]
_MIRRORED: dict[Constraint, Constraint] = {
    "range": "domain",
    "not-range": "not-domain",
    "domain": "range",
    "not-domain": "not-range",
    "single-valued": "single-headed",
}
_MEANINGS = {
    "domain": "its head must have the type “{}”",
    "range": "its tail must have the type “{}”",
    "not-domain": "its head cannot have the type “{}”",
    "not-range": "its tail cannot have the type “{}”",
    "single-valued": "a head has only one tail at a time",
    "single-headed": "a tail has only one head at a time",
    "symmetric": "it always holds both ways",
    "asymmetric": "it never holds both ways",
    "irreflexive": "it never joins a thing to itself",
    "minimum": "its tail is at least {}",
    "maximum": "its tail is at most {}",
}


def constraint(reason: str, understanding: Understanding, about: Triple | None) -> Declaration | None:
    """Return the constraint that `reason` states, if the graph has its relation and its type."""
    reason = re.sub(r"^(?:because|since|as) ", "", reason.lower().replace("’", "'").strip(" .!"))
    for kind, pattern in _RULES:
        if not (match := re.fullmatch(pattern, reason)):
            continue
        relations = understanding.relations_called(match["relation"])
        relations = [one for one in relations if about and one.id == about[1]] or relations
        value = _type(match["type"], understanding) if "type" in match.re.groupindex else ""
        if len(relations) == 1 and value is not None:
            # In `Paris | capital of | France` the capital is the head.
            names_head = relation_words(relations[0].name).endswith(" of")
            return Declaration(relations[0].id, _MIRRORED.get(kind, kind) if names_head else kind, value)
    return None


def described(declaration: Declaration, relation: Name) -> str:
    return f"a constraint on “{relation.name}”: {_MEANINGS[declaration.kind].format(declaration.value)}"


def _type(words: str, understanding: Understanding) -> str | None:
    types = {
        kind.casefold(): kind for name in understanding.knowledge.graph.names.values() for kind in name.types
    }
    forms = [words, words.removesuffix("s"), re.sub("ies$", "y", words)]
    forms += ["person", "human"] if words in ("person", "people", "human", "humans") else []
    return next((types[form] for form in forms if form in types), None)
