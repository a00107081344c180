"""Text as the keyword index sees it."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED += "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
# Korean has spaces, but joins particles to names, so it is matched by character too.
_BY_CHARACTER = re.compile(f"[{UNSPACED}\uac00-\ud7a3]")
# Letters and digits, with the vowel marks of Hebrew, Arabic and Indic scripts, which `\w` leaves out.
_WORD = re.compile(
    rf"{_BY_CHARACTER.pattern}+"
    rf"|(?:(?!{_BY_CHARACTER.pattern})[^\W_]|[\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff])+"
)
# SQLite drops accents, but these letters have none to drop.
_PLAIN = {"ł": "l", "ø": "o", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "\u00ad": ""}
_STROKED = re.compile(f"[{''.join(_PLAIN)}]")

_FUNCTION_WORDS = (
    "a an and are as at be been by did do does for from had has have he her his in is it its of on or s "
    "she that the their they this to was were what when where which who with"
)
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


def fold(text: str) -> str:
    """Remove the differences of case, width and spelling that a search should not see."""
    if text.isascii():
        return text.lower()
    return _STROKED.sub(lambda letter: _PLAIN[letter[0]], unicodedata.normalize("NFKC", text).casefold())


def indexed(text: str) -> str:
    """Fold, and make each character of a script without spaces a word of its own."""
    return text.lower() if text.isascii() else _BY_CHARACTER.sub(r" \g<0> ", fold(text))


def words(text: str) -> list[str]:
    """Split as the index does. A run in a script without spaces stays together, as a phrase."""
    return [" ".join(word) if _BY_CHARACTER.match(word) else word for word in _WORD.findall(fold(text))]


def terms(text: str) -> list[str]:
    """Return what is worth searching for, once each: content words, and pairs of unspaced characters."""
    found = []
    for word in words(text):
        found += [word[at : at + 3] for at in range(0, len(word) - 2, 2)] if " " in word else [word]
    return list(dict.fromkeys([term for term in found if term not in STOP_WORDS] or found))


def name_key(name: str) -> str:
    """What two spellings of one title or id have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
