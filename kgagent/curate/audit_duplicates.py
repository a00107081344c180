"""Pairs of entities that are likely one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from kgagent.claims import Name
from kgagent.graph.names import normalised
from kgagent.verify.structure import Structure
from kgagent.verify.structure.columns import literal
from kgagent.verify.structure.peers import nearest

_PEERS = 5
_BLOCK = 10
_NUMBERS = re.compile(r"\d+|\b[ivx]+\b")


class Pair(NamedTuple):
    """Two entities, how alike their names are (0 to 1), and the facts that they share out of `facts`."""

    score: float
    one: int
    other: int
    names: float
    shared: int
    facts: int


def duplicates(structure: Structure) -> list[Pair]:
    """Return the pairs with like names and no clash, or with nearly all the same rare facts, best first.

    Entities that are linked to each other, or differ in a single-valued relation, are taken to be two.
    """
    graph = structure.graph
    degrees = np.diff(graph.edges.offsets).tolist()
    spellings = {
        entity: _spellings(graph.entity(entity))
        for entity, degree in enumerate(degrees)
        if degree and not literal(graph, entity)
    }
    single = {
        2 * relation
        for relation in range(len(graph.relations))
        if structure.constraints.single_valued(relation)
    }
    found = []
    for one, other in sorted(set(_candidates(structure, spellings))):
        names = max(_likeness(a, b) for a in spellings[one] for b in spellings[other])
        if names < 0.8 and 4 * min(degrees[one], degrees[other]) < 3 * max(degrees[one], degrees[other], 10):
            continue
        edges, others = _edges(structure, one), _edges(structure, other)
        shared = edges & others
        overlap = len(shared) / (len(edges | others) + 1)
        if names < 0.8 and (
            overlap < 0.85 or sum(len(graph.neighbours(n, label ^ 1)) == 2 for label, n in shared) < 3
        ):
            continue
        clash = single & {label for label, _ in edges - others} & {label for label, _ in others - edges}
        if clash or any(neighbour == other for _, neighbour in edges):
            continue
        types = [set(graph.entity(entity).types) for entity in (one, other)]
        akin = (
            bool(types[0] & types[1]) if all(types) else bool({e[0] for e in edges} & {e[0] for e in others})
        )
        if shared or (akin and names > 0.9):
            found.append(
                Pair((max(names, 0.5) + overlap) / 2, one, other, names, len(shared), len(edges | others))
            )
    return sorted(found, reverse=True)


def _candidates(structure: Structure, spellings: dict[int, list[str]]) -> Iterator[tuple[int, int]]:
    """Pair entities with their nearest peers, and with those whose names start or end alike."""
    graph, blocks = structure.graph, defaultdict(set)
    room = np.zeros(len(graph.entities) + 1, np.float32), np.zeros(len(graph.entities) + 1, np.int32)
    for entity, names in spellings.items():
        for peer in nearest(graph.edges, structure.words, entity, -1, *room)[0][:_PEERS].tolist():
            if peer in spellings:
                yield min(entity, peer), max(entity, peer)
        for name in names:
            for key in " ".join(sorted(name.split())), f"{name[:7]}<", f">{name[-7:]}":
                blocks[key].add(entity)
    for block in blocks.values():
        if len(block) <= _BLOCK:
            yield from combinations(sorted(block), 2)


def _spellings(name: Name) -> list[str]:
    return list(dict.fromkeys(map(normalised, (name.name, *name.aliases[:5]))))


def _likeness(one: str, other: str) -> float:
    """Names with different numbers are different names. `m curie` is near `marie curie`."""
    if _NUMBERS.findall(one) != _NUMBERS.findall(other):
        return 0.0
    words = one.split(), other.split()
    paired = len(words[0]) == len(words[1]) > 1 and words[0][-1] == words[1][-1] and one != other
    if paired and all(a in (b, b[0]) or b == a[0] for a, b in zip(*words, strict=True)):
        return 0.85
    ratio = fuzz.token_sort_ratio(one, other) / 100
    # One word that differs in more than a typo tells two things apart: North Korea and South Korea.
    odd = [" ".join(word for word in these if word not in those) for these, those in (words, words[::-1])]
    return ratio if not any(odd) or fuzz.ratio(*odd) >= 75 else min(ratio, 0.75)


def _edges(structure: Structure, entity: int) -> set[tuple[int, int]]:
    offsets, labels, neighbours = structure.graph.edges
    own = slice(offsets[entity], offsets[entity + 1])
    return set(zip(labels[own].tolist(), neighbours[own].tolist(), strict=True))
