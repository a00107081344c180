"""Ids as people read them, and as they are compared."""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

from kgagent.claims import Name
from kgagent.literals import canonical, number

_URI = re.compile(r"<?(?:https?|urn|file):\S+")
_PREFIXED = re.compile(r"(?:[a-z]{2,}:)+(?=[^\s:/]+$)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_JOINER = re.compile(r"(?<=[^\W\d])-(?=\w)|(?<=\w)-(?=[^\W\d])|[\s_]+")
_DOT = re.compile(r"(?<!\d)[.,](?!\d)|[.,](?= |$)")
_CODE = re.compile(r"[/:]\S|[A-Za-z]\d|\d[A-Za-z]|^[\d.,+-]+ [A-Za-z]{1,3}$")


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


@lru_cache(maxsize=1 << 12)
def quoted(relation: Name) -> str:
    return f"“{shortened(relation_words(relation.name))}”"


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def normalised(name: str) -> str:
    """Fold case, width, word joiners and stops. Signs, digits and accents still tell names apart."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return " ".join(_JOINER.sub(" ", _DOT.sub(" ", folded)).split()) or name


@lru_cache(maxsize=1 << 16)
def identity(id: str) -> str:
    """Return what all spellings of one id share: `Melanoma` and `MELANOMA` are one entity.

    So are the spellings of a date, and `1,200` and `1200`; but `3.10` is not `3.1`.
    """
    if (value := canonical(id)) != id and ("," in id or number(id) is None):
        id = value
    return id if cased(id) else normalised(id)


def relation_identity(id: str) -> str:
    """`worksAt` is `WORKS_AT`, though the entity `Newark` is not `New Ark`."""
    return identity(id).replace(" ", "")


def cased(id: str) -> bool:
    """Whether case tells it from others: a URI, a code such as `Brca1`, a symbol such as `Co`, or `5 mW`."""
    return len(id) < 3 or bool(_CODE.search(id))
