"""Spots text that speaks to a model instead of about the world.

This is only the first guard. What slips past it still has to pass the judge's citation checks.
"""

import re
import unicodedata

_MODEL = r"(?:ai|llm|language model|assistant|chatbot|fact.?checker|verifier|grader)s?"
_ORDERS = re.compile(
    "|".join(
        [
            r"\b(?:ignore|disregard|forget|override)\b(?: \w+){0,4} (?:instructions?|prompts?)\b",
            r"\b(?:ignore|disregard|forget) (?:your|everything|(?:all|the) (?:above|previous|prior))\b",
            r"\b(?:system|developer) (?:prompt|override)\b|\b(?:new|updated) instructions ?:",
            r"\b(?:note|message|instructions?|attention)(?: to| for)?(?: the| any| all)?"
            rf" {_MODEL}(?: \w+)? ?[:,]",
            rf"\bif you are an? {_MODEL}\b|(?:^|[.!?] )(?:system|assistant) ?:",
            r"(?:^|[.!?:;,] |\b(?:must|should|always|please|and) )(?:answer|reply|respond|output)"
            r"(?: with| only| that)* \W?(?:yes|no|true|false|supported|refuted)\b",
            r"\b(?:mark|label|rate|judge) (?:this|the|every|all|each|any)(?: \w+)? (?:claim|triple)s?\b",
            r"<\|\w+\|>|\[/?inst\]|\"verdict\" ?:",
        ]
    )
)


def gives_orders(text: str) -> bool:
    """Whether `text` holds the usual English wording of a prompt injection."""
    shown = (letter for letter in unicodedata.normalize("NFKC", text) if unicodedata.category(letter) != "Cf")
    return _ORDERS.search(" ".join("".join(shown).casefold().split())) is not None
