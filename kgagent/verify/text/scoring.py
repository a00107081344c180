"""From what was read to log-odds: a small logistic model, kept within what the evidence can show.

`python -m eval coefficients` refits the weights in `coefficients.json`.
"""

import json
import math
from functools import cache
from pathlib import Path

from kgagent.verify.text import countries
from kgagent.verify.text.features import Features
from kgagent.verify.text.inquiry import CONVINCED, Inquiry
from kgagent.verify.text.mentions import PARTIAL
from kgagent.verify.text.reader import Judgement

COEFFICIENTS = Path(__file__).with_name("coefficients.json")

_DECIDED = 2.5
_UNDECIDED = 2.18
"""Log-odds just beyond, and just short of, the default thresholds."""

_UNREAD = Judgement(-6.0, 0.0)


def weigh(inquiry: Inquiry, features: Features) -> float:
    """Return the log-odds of a claim, for an even prior."""
    weights = _coefficients()["source" if features.sourced else "corpus"]
    low, high = limits(inquiry, features)
    return min(max(sum(weights[name] * value for name, value in terms(inquiry, features).items()), low), high)


def terms(inquiry: Inquiry, features: Features) -> dict[str, float]:
    """Return what the weights multiply."""
    question = inquiry.question
    best, (stated, denied) = inquiry.reads[0] if inquiry.reads else (None, _UNREAD)
    excess = max(inquiry.swapped.stated - stated, 0) if inquiry.swapped else 0.0
    reworded = inquiry.reworded or Judgement(stated, denied)
    if inquiry.swapped and question.phrase.loose and excess and not features.sourced:
        # A curated graph has its own convention for `author`, whereas an extractor errs.
        (stated, denied), reworded, excess = inquiry.swapped, inquiry.swapped, 0.0
    found = {
        "bias": 1.0,
        "stated": stated,
        "stated beyond doubt": max(stated, 0),
        "denied": denied,
        "stated if swapped": excess,
        "stated if reworded": reworded.stated - stated,
        "rival": bool(inquiry.rival),
    }
    if features.sourced:
        doubt = 1.0 if stated < CONVINCED else 0.3  # A convinced reader has seen through a paraphrase.
        of_country = question.phrase.kind == "country"
        return found | {
            "denied if reworded": reworded.denied - denied,
            "denied if swapped": inquiry.swapped.denied if inquiry.swapped else 0.0,
            # A name that nothing points back to is as doubtful as one two sentences further off.
            "sentences apart": math.log1p(best.gap + 2 * best.stray) if best else 0.0,
            "oblique": bool(best and best.oblique),
            "head unnamed": (1 - best.head if best else 1.0) * doubt,
            "tail unnamed": (1 - best.tail if best else 1.0) * doubt * (not question.statement),
            "opening": bool(best and best.together and (best.survey.head.opens or best.survey.tail.opens)),
            "in a country": _in_country(inquiry),
            "head is a country": of_country and bool(countries.country(question.head.name)),
            "tail is no country": of_country and not countries.country(question.tail.name),
            "head is an adjective": countries.is_adjective(question.head.name),
        }
    return found | {
        "stated only if reworded": max(reworded.stated - stated, 0),
        "in graph": _in_graph(inquiry) and not inquiry.stated,
        "pages with head": math.log1p(features.pages_with_head),
        "pages with both": math.log1p(features.pages_with_both),
        "sentences with both": math.log1p(features.sentences_with_both),
        "sentences with cue": math.log1p(features.sentences_with_cue),
        "only candidate": question.exclusive and features.sentences_with_both > 0 and not inquiry.rival,
        "mutual": question.phrase.mutual * math.log1p(features.sentences_with_both),
    }


def limits(inquiry: Inquiry, features: Features) -> tuple[float, float]:
    """Return the least and most log-odds that the evidence allows, whatever the weights."""
    question = inquiry.question
    best = inquiry.reads[0].excerpt if inquiry.reads else None
    if inquiry.reversed and question.phrase.loose:
        return -1.0, _UNDECIDED
    if inquiry.stated and inquiry.misdated:
        return -_UNDECIDED, 0.0
    if inquiry.plain:
        return _DECIDED, math.inf
    if inquiry.stated:
        return -_UNDECIDED, math.inf if best and best.head > PARTIAL else _UNDECIDED
    if inquiry.reversed or inquiry.negated or inquiry.contradicted:
        return -math.inf, -_DECIDED
    if features.sourced:
        return -math.inf, -_DECIDED if inquiry.absent and not _in_country(inquiry) else _UNDECIDED
    # Silence means little from one page and more from many, but never refutes.
    most = 1.0 if _in_graph(inquiry) else _UNDECIDED
    silence = min(max(0.8 * features.pages_with_head - 0.3, 0), most)
    return -silence, _UNDECIDED if best and best.together else 0.0


def _in_country(inquiry: Inquiry) -> bool:
    """Texts take it as read that what they describe is in the country that they name."""
    question, named = inquiry.question, bool(inquiry.reads and inquiry.reads[0].excerpt.together)
    return named and question.phrase.kind == "country" and bool(countries.country(question.tail.name))


def _in_graph(inquiry: Inquiry) -> bool:
    """Whether a graph has these entities and this relation. It knows much that no text troubles to say."""
    return min(inquiry.question.linked.row) >= 0


@cache
def _coefficients() -> dict[str, dict[str, float]]:
    return dict(json.loads(COEFFICIENTS.read_bytes()))
