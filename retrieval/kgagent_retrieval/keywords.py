"""The keyword index of passages, on SQLite's FTS5, so that it changes in the documents' own transaction."""

import json
import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from kgagent_retrieval.documents import Document
from kgagent_retrieval.sentences import Span, sentences
from kgagent_retrieval.words import indexed, terms, words

# A passage's rowid is its document's number, shifted, plus its place in the document.
SHIFT = 24
SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(
    body, context, start UNINDEXED, stop UNINDEXED,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co Mn Mc'"
)"""

_PASSAGE = 600
_MOST_TERMS = 32
_MOST_NAMES = 16
_MOST_ROWS = 2000
_COMMON = 1500
_NOISE = re.compile(r"\[[\w ]{1,20}\]|[^\w\n\[]+|\[")


class Hit(NamedTuple):
    rowid: int
    start: int
    end: int
    score: float
    body: str

    @property
    def document(self) -> int:
        return self.rowid >> SHIFT


def insert(db: sqlite3.Connection, number: int, document: Document) -> None:
    rows = []
    text, outline = document.text, document.outline
    for place, spans in enumerate(_passages(document)):
        start, end = spans[0][0], spans[-1][1]
        body = "\n".join([text[first:last].replace("\n", " ") for first, last in spans])
        above = [document.title or "", *outline.headings(start), *outline.headers(start)]
        context = " ".join(dict.fromkeys(part[:200] for part in above))[:_PASSAGE]
        rows.append(((number << SHIFT) + place, indexed(body), indexed(context), start, end))
    db.executemany("INSERT INTO passages (rowid, body, context, start, stop) VALUES (?, ?, ?, ?, ?)", rows)


def scratch(documents: Sequence[Document]) -> sqlite3.Connection:
    """Return an index in memory of just these documents, numbered by their places."""
    db = sqlite3.connect(":memory:")
    db.deserialize(_scratch_image(tuple(documents)))
    return db


@lru_cache(8)
def _scratch_image(documents: tuple[Document, ...]) -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(SCHEMA)
        for number, document in enumerate(documents):
            insert(db, number, document)
        db.commit()
        return db.serialize()


def delete(db: sqlite3.Connection, number: int) -> None:
    db.execute(f"DELETE FROM passages WHERE {_among([number])}")


def _passages(document: Document) -> Iterator[list[Span]]:
    """Group sentences, never across a heading, and by paragraph where those are long enough."""
    group: list[Span] = []
    section: tuple[str, ...] = ()
    for start, end in sentences(document.text):
        above, section = section, document.outline.headings(start)
        if group:
            first, last = group[0][0], group[-1][1]
            paragraph_ends = last - first > _PASSAGE // 2 and "\n\n" in document.text[last:start]
            if paragraph_ends or end - first > _PASSAGE or section != above:
                yield group
                group = []
        group.append((start, end))
    if group:
        yield group


def candidates(
    db: sqlite3.Connection,
    query: str,
    entities: Sequence[Sequence[str]],
    within: list[int] | None,
    limit: int,
    *,
    all_up_to: int = 0,
) -> list[Hit]:
    """Return the best distinct passages, then all others if there are only `all_up_to` in scope."""
    wanted = _terms(query, entities)
    found = list(islice(_distinct(_search(db, wanted, entities, _among(within)), wanted), limit))
    if all_up_to:
        scope = f"FROM passages WHERE {_among(within)} LIMIT {all_up_to + 1}"
        every = [Hit(*row) for row in db.execute(f"SELECT rowid, start, stop, 0.0, body {scope}")]
        if len(every) <= all_up_to:
            return list(_distinct(found + every, wanted))
    return found


def _search(
    db: sqlite3.Connection, wanted: list[str], entities: Sequence[Sequence[str]], scope: str
) -> Iterator[Hit]:
    """Yield passages, best first. A score's whole part is its tier, and BM25 orders each tier.

    The tiers are passages that name: 3, every entity; 2, one entity, in a document that names the
    others; 1, one entity; 0, none, but hold a word of the query. A tier is searched only when the
    caller has used up those above, which keeps common words from costing time.
    """
    named = [expression for names in entities if (expression := _any_name(names))]
    if not wanted:
        return
    seen = set()
    ceiling = math.inf

    def tier(level: int, match: str, condition: str = "1", *values: str) -> Iterator[Hit]:
        nonlocal ceiling
        ranked = db.execute(
            f"SELECT rowid, -bm25(passages, 1, 0.5) AS score FROM passages WHERE passages MATCH ? "
            f"AND {scope} AND {condition} ORDER BY score DESC, rowid LIMIT {_MOST_ROWS}",
            (match, *values),
        )
        for rowid, score in ranked.fetchall():
            if rowid not in seen:
                seen.add(rowid)
                start, end, body = db.execute(
                    "SELECT start, stop, body FROM passages WHERE rowid = ?", (rowid,)
                ).fetchone()
                ceiling = min(ceiling, level + score / (score + 10))
                yield Hit(rowid, start, end, ceiling, body)

    # Every name adds a term that its passages hold, so this clause ranks without filtering.
    ranking = f" AND ({_any(wanted)})"
    if named:
        yield from tier(3 if len(named) > 1 else 1, " AND ".join(named) + ranking)
    if len(named) > 1:
        either = f"({' OR '.join(named)}){ranking}"
        naming = f"SELECT rowid >> {SHIFT} FROM passages WHERE passages MATCH ? AND {scope}"
        shared = json.dumps([row[0] for row in db.execute(" INTERSECT ".join([naming] * len(named)), named)])
        if shared != "[]":
            yield from tier(2, either, f"rowid >> {SHIFT} IN (SELECT value FROM json_each(?))", shared)
        for entity in sorted(named, key=lambda entity: _count(db, entity, scope)):
            yield from tier(1, entity + ranking)
    rare = [term for term in wanted if _count(db, _any([term]), scope) < _COMMON]
    if rare:
        yield from tier(0, f"({_any(rare)}){ranking}")
    if len(rare) < len(wanted):
        yield from tier(0, _any(wanted))


def _distinct(hits: Iterable[Hit], wanted: list[str]) -> Iterator[Hit]:
    """Drop each passage that repeats earlier ones, apart from case, punctuation and asides.

    It repeats them if they hold at least half of its text and each of its sentences that has a
    term of the search. Passages that differ in just the name or number sought are thus both kept.
    """
    wanted = [_NOISE.sub("", term) for term in wanted]
    seen: set[str] = set()
    for hit in hits:
        lines = _NOISE.sub("", hit.body).split("\n")
        new = "\n".join(line for line in lines if line not in seen)
        if 2 * len(new) > sum(map(len, lines)) or any(term in new for term in wanted):
            seen.update(lines)
            yield hit


def _terms(query: str, entities: Sequence[Sequence[str]]) -> list[str]:
    of_names = [term for names in entities for name in names[:_MOST_NAMES] for term in _name_terms(name)]
    return list(dict.fromkeys(of_names + terms(query[:10_000])[:_MOST_TERMS]))


def _name_terms(name: str) -> list[str]:
    return terms(_unqualified(name))[:8]


def _unqualified(name: str) -> str:
    """Prose says "Seven", where a graph says "Seven (film)"."""
    return re.sub(r"(?<=[ _])\([^()]*\)$", "", name[:300])


def _any_name(names: Sequence[str]) -> str:
    """Match any of the names. Words may come in another order, or with a middle name between."""
    options = []
    for name in names[:_MOST_NAMES]:
        parts = _name_terms(name)
        if any(" " in part for part in parts):
            options.append(_any([" ".join(words(_unqualified(name)))]))
        elif parts:
            quoted = " ".join(f'"{part}"' for part in parts)
            options.append(f"NEAR({quoted}, {len(parts) + 1})" if len(parts) > 1 else quoted)
    return f"({' OR '.join(dict.fromkeys(options))})" if options else ""


def _any(phrases: Iterable[str]) -> str:
    return " OR ".join(f'"{phrase}"' for phrase in phrases)


def _count(db: sqlite3.Connection, match: str, scope: str) -> int:
    """Count matching passages, stopping once they are common."""
    some = f"SELECT 1 FROM passages WHERE passages MATCH ? AND {scope} LIMIT {_COMMON}"
    return int(db.execute(f"SELECT count(*) FROM ({some})", (match,)).fetchone()[0])


def _among(numbers: list[int] | None) -> str:
    """The condition for passages of these documents. FTS5 seeks to a range, but only filters by a list."""
    if numbers is None:
        return "1"
    first, last = min(numbers) << SHIFT, ((max(numbers) + 1) << SHIFT) - 1
    return f"rowid BETWEEN {first} AND {last} AND rowid >> {SHIFT} IN ({', '.join(map(str, numbers))})"
