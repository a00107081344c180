"""Ids as people read them, and as they are compared."""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

_URI = re.compile(r"<?(?:https?|urn|file):\S+")
_PREFIXED = re.compile(r"(?:[a-z]{2,}:)+(?=[^\s:/]+$)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_JOINER = re.compile(r"(?<=[^\W\d])-(?=\w)|(?<=\w)-(?=[^\W\d])|[\s_]+")
_DOT = re.compile(r"(?<!\d)[.,](?!\d)|[.,](?= |$)")
_CODE = re.compile(r"[/:]\S|[A-Za-z]\d|\d[A-Za-z]")


@lru_cache(maxsize=1 << 16)
def readable(id: str) -> str:
    """Return `Marie Curie` for `http://example.org/Marie_Curie`, `dbr:Marie_Curie` or `Marie_Curie`."""
    if _URI.fullmatch(id):
        id = unquote(re.split(r"[/#]", id.strip("<>").rstrip("/#"))[-1])
    elif prefix := _PREFIXED.match(id):
        id = id[prefix.end() :]
    return id.replace("_", " ").strip() or id


def qualified(id: str) -> bool:
    """Whether an id is a URI or has a prefix, and so names one thing whatever its last words are."""
    return bool(_URI.fullmatch(id) or _PREFIXED.match(id))


def implied_types(id: str) -> tuple[str, ...]:
    """Return the type in an id of the form `namespace:type:name`."""
    prefix = _PREFIXED.match(id) if id.count(":") > 1 and not _URI.fullmatch(id) else None
    return tuple(prefix.group().split(":")[1:-1][-1:]) if prefix else ()


def relation_words(name: str) -> str:
    """Return `birth place` for `birthPlace`, and `works at` for `WORKS_AT`."""
    return _HUMP.sub(" ", readable(name)).lower()


def normalised(name: str) -> str:
    """Fold case, width, word joiners and stops. Signs, digits and accents still tell names apart."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return " ".join(_JOINER.sub(" ", _DOT.sub(" ", folded)).split()) or name


@lru_cache(maxsize=1 << 16)
def identity(id: str) -> str:
    """Return what all spellings of one id share: `Melanoma` and `MELANOMA` are one entity.

    Case matters in URIs, in codes that mix letters with digits, and in symbols such as `Co` and `CO`.
    """
    return id if len(id) < 3 or _CODE.search(id) else normalised(id)
