import numpy as np
import pytest

from kgagent.claims import Name
from kgagent.embeddings import Embedding, train
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph

NATIONS = ["Avalonian", "Borovian", "Carpathian", "Dorian", "Elbonian", "Freedonian"]


@pytest.fixture(scope="session")
def world():
    """Person p lives in city p % 24, which fixes their country and language, and knows a compatriot."""
    rng = np.random.default_rng(0)
    facts = [(f"city{c}", "in", f"country{c % 6}") for c in range(24)]
    for p in range(360):
        facts += [
            (f"person{p}", "lives in", f"city{p % 24}"),
            (f"person{p}", "citizen of", f"country{p % 6}"),
            (f"person{p}", "speaks", f"language{p % 6}"),
            (f"person{p}", "knows", f"person{(p + 6 * rng.integers(1, 60)) % 360}"),
        ]
    names = [Name(f"person{p}", f"P{p}", f"{NATIONS[p % 6]} writer", types=("human",)) for p in range(400)]
    return Graph.build(facts, names)


@pytest.fixture(scope="session")
def hidden(world):
    """The languages of the first sixty people."""
    return world.extended([(f"person{p}", "speaks", f"language{p % 6}") for p in range(60)])[1]


@pytest.fixture(scope="session")
def graph(world, hidden):
    return world.changed(removed=hidden)


@pytest.fixture(scope="session")
def embedding(graph):
    return train(graph, "fast")


@pytest.fixture(scope="session")
def change():
    """Return the graph and the embedding after adding and removing facts, and the added rows."""

    def apply(graph, embedding, add=(), remove=()):
        graph, added = graph.extended(add)
        graph, removed = graph.extended(remove)
        graph, arrays = graph.changed(added, removed), embedding.arrays()
        patched(arrays, embedding.update(graph, added, removed))
        return graph, Embedding(arrays), added

    return apply
