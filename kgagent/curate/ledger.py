"""Millions of facts in little memory."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from kgagent.claims import Claim
from kgagent.curate.spellings import Spellings
from kgagent.graph.index import Ids
from kgagent.store.records import Fact

_CHUNK = 1 << 16


class Ledger:
    """Facts in order, as numbers: 20 bytes each, where objects would take 400."""

    def __init__(self) -> None:
        self._words = {"": 0}
        self._numbers = array("i")

    def add(self, claim: Claim) -> None:
        self._numbers.extend(self._numbered(Fact.of(claim.triple, claim)))

    def tidy(self, spellings: Spellings) -> None:
        """Give each thing one spelling. Drop repeats, and an undated fact where the same one has dates."""
        rows, words = self._rows(), list(self._words)
        for columns, spelled in (rows[:, 0:3:2], spellings.entity), (rows[:, 1], spellings.relation):
            numbers = np.zeros(len(words), np.int32)
            used = np.flatnonzero(np.bincount(columns.ravel()))
            numbers[used] = self._numbered(spelled(words[number]) for number in used.tolist())
            columns[:] = numbers[columns]
        dated = rows[:, 3] + rows[:, 4] > 0
        order = np.lexsort((*rows.T[3:], ~dated, *rows.T[:3]))
        same = rows[order[1:]] == rows[order[:-1]]
        kept = np.ones(len(rows), bool)
        kept[order[1:]] = ~(same[:, :3].all(axis=1) & (same.all(axis=1) | ~dated[order[1:]]))
        self._numbers = array("i", rows[kept].tobytes())

    def __iter__(self) -> Iterator[Fact]:
        rows, words = self._rows(), np.array(list(self._words), object)
        for start in range(0, len(rows), _CHUNK):
            yield from map(Fact._make, words[rows[start : start + _CHUNK]].tolist())

    def _numbered(self, texts: Iterable[str]) -> list[int]:
        words = self._words
        return [words.setdefault(text, len(words)) for text in texts]

    def _rows(self) -> Ids:
        return np.frombuffer(self._numbers, np.int32).reshape(-1, len(Fact._fields))
