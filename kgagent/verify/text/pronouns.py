"""Words that stand for a name, such as "she", "we" and "the Company"."""

import re

PERSONAL = re.compile(r"\b(?:[Hh]e|[Ss]he|[Hh]is|Her)\b|^(?:It|Its|They|Their)\b")
LEAD_IN = r"(?:In|On|At|After|From|Since|By|During|As|Born|Later|When)\b[^,]{0,60}?"
"""A phrase that may come before a sentence's subject."""
LEANING = re.compile(
    rf"(?:{LEAD_IN},? )?"
    r"(?:[Hh]e|[Ss]he|[Hh]is|[Hh]er|[Ii]ts?|[Tt]hey|[Tt]heir|[Ww]e|[Oo]ur|This|The (?:Company|[a-z]+))\b"
)
_CORPORATE = re.compile(
    r"\b(?:[Ww]e|[Oo]ur|[Tt]he (?:[Cc]ompany|Corporation|Group|Registrant|Firm|Bank))\b(?![\"”])"
)
_POSSESSIVE = ("his", "her", "its", "their", "our")


def speaker(sentence: str) -> re.Match[str] | None:
    """Find "we" or "the Company", outside quoted speech."""
    word = _CORPORATE.search(sentence)
    return None if not word or re.search('["“]', sentence[: word.start()]) else word


def named(sentence: str, name: str, other_subject: bool) -> str:
    """Put the name in place of the first word that stands for it, or else before the sentence.

    Args:
        other_subject: The sentence opens with someone else, and so its "he" or "she" means them.
    """
    word = speaker(sentence) or (None if other_subject else PERSONAL.search(sentence))
    if not word:
        return f"{name}: {sentence}"
    rest = sentence[word.end() :]
    if word[0].lower() == "we":
        rest = re.sub(r"^ are\b", " is", re.sub(r"^ were\b", " was", re.sub(r"^ have\b", " has", rest)))
    return sentence[: word.start()] + name + "'s" * (word[0].lower() in _POSSESSIVE) + rest
