import csv
import random

import pytest

from kgagent.verify import batch


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(batch, "GRAPH_CHUNK", 50)


@pytest.fixture
def claims(demo_files, tmp_path):
    """1,000 rows, true and false, with rivals, providers, dates, a column of their own and a bad row."""
    with (demo_files / "graph.tsv").open(encoding="utf-8") as file:
        facts = [row[:3] for row in csv.reader(file, delimiter="\t")][1:]
    draw = random.Random(0)
    rows = [["id", "head", "relation", "tail", "provider", "valid_from", "note"]]
    for number in range(1000):
        head, relation, tail = draw.choice(facts)
        tail = draw.choice([tail, draw.choice(facts)[2], f"Nowhere {number}"]) if number != 7 else ""
        rows.append([number, head, relation, tail, draw.choice("abc"), "1990" * (number % 97 == 0), '"é",\n'])
    path = tmp_path / "claims.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path
