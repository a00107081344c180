import random

import pytest

from kgagent.claims import Name
from kgagent.graph.index import Graph
from kgagent.rules import mine


@pytest.fixture(scope="session")
def world():
    """240 people in 12 cities of 3 countries. Nine in ten speak their country's language."""
    rng = random.Random(0)
    facts = [(f"country{n}", "language", f"language{n}") for n in range(3)]
    facts += [(f"city{n}", "located in", f"country{n % 3}") for n in range(12)]
    names = [Name(f"city{n}", f"City {n}", types=("city",)) for n in range(12)]
    names += [Name(f"country{n}", f"Country {n}", types=("country",)) for n in range(3)]
    for n in range(240):
        person, city = f"person{n}", n % 12
        facts += [(person, "born in", f"city{city}"), (person, "age", str(rng.randrange(90)))]
        if n % 10:
            facts.append((person, "speaks", f"language{city % 3}"))
        if n >= 12:
            facts.append((person, "parent", f"person{n - 12}"))
        if n % 4 == 0 and n % 40:
            facts.append((person, "plays", "piano"))
        elif n % 4 == 1:
            facts.append((person, "plays", "chess"))
        names.append(Name(person, f"Person {n}", types=("human", "pianist") if n % 4 == 0 else ("human",)))
    facts.append(("person30", "grandparent", "person7"))
    return Graph.build(facts, names)


@pytest.fixture(scope="session")
def rules(world):
    return mine(world)
