"""An inquiry as numbers."""

import math
from typing import NamedTuple

from kgagent.verify.text.inquiry import Inquiry
from kgagent.verify.text.mentions import PARTIAL
from kgagent.verify.text.pages import Presence
from kgagent.verify.text.survey import Survey

NAN = math.nan


class Features(NamedTuple):
    """NaN is unknown. Names that start with `read_` describe the most convincing excerpt."""

    sourced: float = NAN
    stated: float = NAN
    denied: float = NAN
    swapped_stated: float = NAN
    swapped_denied: float = NAN
    reworded_stated: float = NAN
    reworded_denied: float = NAN
    unused: float = NAN  # Holds the place of a feature that stored workspaces have a weight for.
    rival_stated: float = NAN
    rival_denied: float = NAN
    read_head: float = NAN
    read_tail: float = NAN
    read_cue: float = NAN
    read_gap: float = NAN
    read_stray: float = NAN
    read_opening: float = NAN
    pages_with_head: float = NAN
    pages_with_both: float = NAN
    sentences_with_both: float = NAN
    sentences_with_cue: float = NAN
    accounts: float = NAN
    tail_in_head_page: float = NAN
    tail_count: float = NAN
    tail_place: float = NAN
    tail_words: float = NAN
    head_page_length: float = NAN
    head_in_tail_page: float = NAN
    head_count: float = NAN
    head_place: float = NAN


FOLLOW_UPS = range(Features._fields.index("swapped_stated"), Features._fields.index("rival_denied") + 1)
"""The readings that are made only if the first one leaves a doubt."""


def measure(inquiry: Inquiry) -> Features:
    found: dict[str, float] = {"sourced": inquiry.question.linked.claim.sourced}
    if inquiry.reads:
        best, judgement = inquiry.reads[0]
        found |= {
            "stated": judgement.stated,
            "denied": judgement.denied,
            "read_head": best.head,
            "read_tail": best.tail,
            "read_cue": best.cue,
            "read_stray": best.stray,
            "read_gap": best.gap,
            "read_opening": best.survey.head.opens or best.survey.head.subject,
        }
    if inquiry.swapped:
        found["swapped_stated"], found["swapped_denied"] = inquiry.swapped
    if inquiry.reworded:
        found["reworded_stated"], found["reworded_denied"] = inquiry.reworded
    if inquiry.rival:
        found["rival_stated"], found["rival_denied"] = (
            inquiry.rival.stated,
            inquiry.rival.read.judgement.denied,
        )

    with_head = [survey for survey in inquiry.surveys if _has(survey.head)]
    joint = [excerpt for excerpt in inquiry.excerpts if excerpt.together and not excerpt.gap]
    found |= {
        "pages_with_head": len(with_head),
        "pages_with_both": sum(_has(survey.tail) for survey in with_head),
        "accounts": sum(1 for survey in with_head for _ in survey.accounts()),
        "sentences_with_both": len(joint),
        "sentences_with_cue": sum(excerpt.cue > 0 for excerpt in joint),
    }
    if own := _own(inquiry, "head"):
        found["tail_in_head_page"], found["tail_count"], found["tail_place"] = _spread(own.tail)
        found["tail_words"] = max(own.tail_words.values(), default=0)
        found["head_page_length"] = len(own.page.text)
    if own := _own(inquiry, "tail"):
        found["head_in_tail_page"], found["head_count"], found["head_place"] = _spread(own.head)
    return Features(**{name: float(value) for name, value in found.items()})


def _has(presence: Presence) -> bool:
    return presence.subject or presence.strength > PARTIAL


def _own(inquiry: Inquiry, side: str) -> Survey | None:
    return next((survey for survey in inquiry.surveys if getattr(survey, side).subject), None)


def _spread(presence: Presence) -> tuple[float, float, float]:
    mentions = presence.mentions
    return presence.strength, len(mentions), mentions[0].start if mentions else NAN
