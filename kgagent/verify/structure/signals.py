"""All that is measured of a claim, as one row of numbers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent import rules as mined
from kgagent.embeddings import Embedding
from kgagent.graph.constraints import Constraints, Setting, Shape
from kgagent.graph.index import Graph, Ids
from kgagent.rules import Applied, Rules
from kgagent.rules.walks import Floats
from kgagent.verify.structure import peers
from kgagent.verify.structure.peers import Votes, Words

_COUNTS = (
    *Setting._fields[1:],
    "loop",
    "tails a head",
    "heads a tail",
    "plural heads",
    "plural tails",
    "mirrored",
    "heads that are tails",
    "tails that are heads",
    "tails",
    "heads",
)
SIGNALS = {
    "embedding": Embedding.FEATURES,
    "rules": mined.FEATURES,
    "peers": tuple(f"{side} peers {name}" for side in ("head", "tail") for name in peers.FEATURES),
    "names": peers.NAME_FEATURES,
    "counts": _COUNTS,
    "kind": ("cross-fitted",),
}
FEATURES = tuple(name for names in SIGNALS.values() for name in names)
COLUMN = {name: column for column, name in enumerate(FEATURES)}

_MANY = 100
_LOPSIDED = 3  # Peers are not asked on the side with this many times fewer entities: it is all hubs.


class Measured(NamedTuple):
    """The `FEATURES` of n claims, and the evidence met on the way."""

    rows: Ids
    features: Floats
    applied: Applied
    votes: tuple[Votes, Votes]
    setting: Setting
    shape: Shape


class Gauge:
    """Measures rows against one graph, each as if it were not stored."""

    def __init__(self, graph: Graph, rules: Rules, words: Words) -> None:
        self.constraints = Constraints(graph)
        self._graph, self._rules, self._peers = graph, rules, peers.Peers(graph, words)

    def measure(self, rows: Ids, embed: Callable[[Ids], Floats], crossed: NDArray[np.bool_]) -> Measured:
        """Measure (n, 3) rows, which may hold -1.

        Args:
            embed: Gives each row's features by an embedding that never saw it.
            crossed: Where that is one of the small cross-fitted ones.
        """
        # The rules are one long compiled call, so another core can make it without waiting for the GIL.
        with ThreadPoolExecutor(1) as pool:
            apart = pool.submit(self._rules.apply, self._graph, rows) if len(rows) >= _MANY else None
            setting, shape = self.constraints.around(rows)
            known, sizes = (rows >= 0).all(axis=1), (shape.heads, shape.tails)
            of_head, of_tail = (
                self._peers.vote(rows, side, known & (_LOPSIDED * sizes[side] >= sizes[1 - side]))
                for side in (0, 1)
            )
            embedded = embed(rows)
            applied = apart.result() if apart else self._rules.apply(self._graph, rows)
        facts, heads, tails = shape.facts + 1, shape.heads + 1, shape.tails + 1
        counts = (
            *setting[1:],
            rows[:, 0] == rows[:, 2],
            facts / heads,
            facts / tails,
            (shape.plural_heads + 0.5) / heads,
            (shape.plural_tails + 0.5) / tails,
            shape.mirrored / facts,
            shape.both / heads,
            shape.both / tails,
            tails,
            heads,
        )
        named = peers.named(self._peers.words, rows)
        parts = embedded, applied.features, of_head.features, of_tail.features, named
        features = np.hstack([*parts, np.column_stack([*counts, crossed])], dtype=np.float32)
        return Measured(rows, features, applied, (of_head, of_tail), setting, shape)
