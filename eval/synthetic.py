"""A seeded graph of any size, with what makes real ones hard: names, types, communities and hubs."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Triple

TYPES, RELATIONS, COMMUNITY, HELD = 8, 100, 400, 2000
_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]


def name(entity: int) -> str:
    """Return two made-up words that no other entity below 16 million has."""
    mixed = entity * 1_000_003 % len(_SYLLABLES) ** 4
    a, b, c, d = (_SYLLABLES[mixed // len(_SYLLABLES) ** place % len(_SYLLABLES)] for place in range(4))
    return f"{a}{b}n {c}{d}s".title()


def rows(facts: int, entities: int, seed: int) -> NDArray[np.int64]:
    """Return distinct (head, relation, tail) numbers, shuffled.

    An entity's type is its number modulo `TYPES`, and each relation joins two types. Of the facts, seven
    in ten stay in the head's community, two go to hubs by Zipf's law, and one mirrors another fact.
    """
    rng, size = np.random.default_rng(seed), facts * 3 // 2
    domains, ranges = rng.integers(TYPES, size=(2, RELATIONS))
    domains[:TYPES] = range(TYPES)
    shares = 1 / np.arange(5, RELATIONS // 2 + 5)
    relations = rng.choice(RELATIONS // 2, size, p=shares / shares.sum())
    each, local = entities // TYPES, COMMUNITY // TYPES
    heads = rng.integers(each, size=size)
    near = heads // local * local + (relations * 7 + (local * rng.random(size) ** 2).astype(int)) % local
    hubs = (each ** rng.random(size)).astype(int) * (relations + 1) % each
    tails = np.where(rng.random(size) < 0.78, np.minimum(near, each - 1), hubs)
    heads, tails = heads * TYPES + domains[relations], tails * TYPES + ranges[relations]
    mirrored = (relations % 8 == 0) & (rng.random(size) < 0.6)
    keys = [
        ((heads * RELATIONS + relations) * entities + tails)[heads != tails],
        ((tails * RELATIONS + relations + RELATIONS // 2) * entities + heads)[mirrored & (heads != tails)],
    ]
    chosen = rng.permutation(np.unique(np.concatenate(keys)))[:facts]
    return np.column_stack(
        [chosen // entities // RELATIONS, chosen // entities % RELATIONS, chosen % entities]
    )


def write(folder: Path, facts: int, entities: int, seed: int = 0) -> list[Triple]:
    """Write `graph.tsv` and `names.tsv`, and return by name some more facts that were held out."""
    table = rows(facts + HELD, entities, seed)
    with (folder / "graph.tsv").open("w") as file:
        for part in np.array_split(table[HELD:], facts // 100_000 + 1):
            file.writelines(f"E{head}\tR{relation}\tE{tail}\n" for head, relation, tail in part.tolist())
    with (folder / "names.tsv").open("w") as file:
        file.write("id\tname\ttypes\n")
        file.writelines(f"E{entity}\t{name(entity)}\tkind {entity % TYPES}\n" for entity in range(entities))
    return [(name(head), f"R{relation}", name(tail)) for head, relation, tail in table[:HELD].tolist()]


def life(person: int) -> tuple[Triple, list[str]]:
    """Return where a made-up person was born, and a paragraph about them that starts by saying so."""
    who, town, school, firm, partner = (name(5 * person + part) for part in range(5))
    year = 1900 + person % 80
    return (who, "born in", town), [
        f"{who} is an engineer and writer who was born in {town} in {year}.",
        f"After some years at the University of {school}, she joined {firm} as a junior draughtsman.",
        f"Her first book, on the bridges of the northern coast, appeared in {year + 30} and sold poorly.",
        f"In {year + 34} she married {partner}, with whom she had worked since her student days.",
        f"The couple later moved back to {town}, where they restored a mill and opened a small school.",
        f"{who} retired from {firm} in {year + 40}, and has given few interviews since.",
    ]
