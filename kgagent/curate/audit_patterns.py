"""What is normal in a graph, what is strange and what is missing, after KGist (Belth et al. 2020).

A pattern says that entities of one kind have edges with one label to entities of another. Patterns are
chosen greedily for as long as they shorten a description of the graph. What they leave unexplained
is strange, and what they expect in vain is missing.
"""

import heapq
import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.graph.index import Graph, Ids

_KINDS = 3  # Of an entity's types, the commonest few.
_FEW = 5
_MOST = 200


class Pattern(NamedTuple):
    """`holders` of the `members` of `kind` have `facts` edges with `label` to some `other`, saving `bits`."""

    kind: int
    label: int
    other: int
    members: int
    holders: int
    facts: int
    bits: float


class Summary(NamedTuple):
    """A graph's patterns, best first.

    Attributes:
        kinds: (entities, n) numbers in `names`, padded with -1.
        unexplained: The facts that no pattern covers.
    """

    patterns: list[Pattern]
    names: list[str]
    kinds: Ids
    unexplained: Ids


def summarise(graph: Graph, kinds_of: list[tuple[str, ...]]) -> Summary:
    """Choose patterns, given each entity's kinds."""
    counts = Counter(kind for kinds in kinds_of for kind in set(kinds))
    names = sorted(counts, key=lambda name: (-counts[name], name))
    numbers, sizes = {name: number for number, name in enumerate(names)}, [counts[name] for name in names]
    padded = [(sorted({numbers[kind] for kind in kinds}) + [-1] * _KINDS)[:_KINDS] for kinds in kinds_of]
    kinds, facts = np.array(padded, np.int32).reshape(-1, _KINDS), graph.triples
    members = np.bincount(kinds[kinds >= 0], minlength=len(names)).tolist()
    plain = 2 * math.log2(max(len(kinds), 2)) + math.log2(len(graph.relations) + 1)
    stating = 2 * math.log2(len(sizes) + 1) + math.log2(2 * len(graph.relations) + 1) + 16
    covered = np.zeros(len(facts), bool)

    def weighed(kind: int, label: int, other: int, places: NDArray[np.intp]) -> Pattern:
        places = places[~covered[places]]
        holders = len(np.unique(facts[places, 2 * (label & 1)]))
        # Name the exceptions, then split the edges among the holders, then name each edge's other end.
        cost = _choices(members[kind], holders) + _choices(len(places), holders)
        cost += stating + len(places) * math.log2(members[other])
        return Pattern(kind, label, other, members[kind], holders, len(places), len(places) * plain - cost)

    queue = [(-math.inf, key, places) for key, places in _candidates(facts, kinds).items()]
    heapq.heapify(queue)
    patterns: list[Pattern] = []
    while queue and len(patterns) < _MOST:
        _, key, places = heapq.heappop(queue)
        pattern = weighed(*key, places)
        if pattern.bits <= 0 or pattern.facts < _FEW:
            continue
        if queue and pattern.bits < -queue[0][0]:
            heapq.heappush(queue, (-pattern.bits, key, places))
            continue
        covered[places] = True
        holders = len(np.unique(facts[places, 2 * (pattern.label & 1)]))
        patterns.append(pattern._replace(holders=holders, facts=len(places)))
    return Summary(patterns, names, kinds, facts[~covered])


def _candidates(facts: Ids, kinds: Ids) -> dict[tuple[int, int, int], NDArray[np.intp]]:
    """Return the places of the facts that each possible pattern covers, read from either end."""
    heads, tails = kinds[facts[:, 0]], kinds[facts[:, 2]]
    places, one, other = np.nonzero((heads >= 0)[:, :, None] & (tails >= 0)[:, None, :])
    keys = np.column_stack([heads[places, one], facts[places, 1], tails[places, other]])
    order = np.lexsort(keys.T)
    keys, places = keys[order], places[order]
    starts = np.flatnonzero(np.diff(keys, axis=0, prepend=-1).any(axis=1))
    found = {}
    for (head, relation, tail), group in zip(
        keys[starts].tolist(), np.split(places, starts)[1:], strict=True
    ):
        if len(group) >= _FEW:
            found[head, 2 * relation, tail] = found[tail, 2 * relation + 1, head] = group
    return found


def _choices(total: int, chosen: int) -> float:
    """Return the bits that pick `chosen` of `total`."""
    return (math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)) / math.log(2)
