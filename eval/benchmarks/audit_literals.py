"""Literal and type errors injected into LitWD1K, against an isolation forest; and injected duplicates."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.metrics import Floats, auc, report
from eval.ranking import triples
from kgagent import Agent, literals
from kgagent.claims import Name, Triple
from kgagent.curate.audit_duplicates import duplicates
from kgagent.curate.audit_types import type_fits
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.verify.structure import Structure
from kgagent.verify.structure.columns import value_of
from kgagent.verify.structure.training import build

ERRORS = ("scale", "sign", "datatype", "other attribute", "other entity")
SHARE = 0.03


def main(
    data: Annotated[Path, typer.Option()],
    split: Annotated[Literal["valid", "test"], typer.Option(help="Picks the seed.")] = "valid",
) -> None:
    """Spoil 3% of the literals, then of the typed entities, then split 3% of the entities in two."""
    files, rng = data / "litwd1k", np.random.default_rng(int(split == "test"))
    facts, types = triples(files, "train"), defaultdict(list)
    for id, type in _table(files / "types.tsv"):
        types[id].append(type)
    names = [
        Name(id, label, about, (), tuple(types[id])) for id, label, about in _table(files / "entities.tsv")
    ]
    values = [
        (head, relation, literals.canonical(tail))
        for head, relation, tail in triples(files, "numeric_literals")
    ]
    _literals(facts, values, names, rng)
    _types(facts + values, names, rng)
    _duplicates(facts, names, rng)


def _literals(facts: list[Triple], values: list[Triple], names: list[Name], rng: np.random.Generator) -> None:
    true, errors = set(values), {}
    for fact in values:
        if rng.random() < SHARE:
            error = ERRORS[rng.integers(len(ERRORS))]
            spoilt = *fact[:2], _spoil(fact, error, values, rng)
            errors[fact if spoilt in true else spoilt] = "" if spoilt in true else error
        else:
            errors[fact] = ""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "names.jsonl"
        file.write_text("".join(f"{json.dumps(name._asdict())}\n" for name in names), "utf-8")
        with Agent(graph=[*facts, *errors], names=file, effort="fast", llm=None) as agent:
            verdicts = agent.verify(list(errors))
    kinds, refuted = np.array(list(errors.values())), np.array([v.verdict == "refuted" for v in verdicts])
    ours, forest = np.array([verdict.probability for verdict in verdicts]), _forest_by_relation(list(errors))
    for title, chosen in {
        "all": ERRORS,
        "all but other entity": ERRORS[:-1],
        **{e: (e,) for e in ERRORS},
    }.items():
        wrong = np.isin(kinds, chosen)
        among = wrong | (kinds == "")
        figures = {
            "auc": auc(ours[among], ~wrong[among]),
            "isolation forest": auc(forest[among], ~wrong[among]),
        }
        report(f"Literals, {title} ({wrong.sum()})", figures | {"refuted": refuted[wrong].mean()})
    report(f"Literals left as they were ({(kinds == '').sum():,})", {"refuted": refuted[kinds == ""].mean()})


def _spoil(fact: Triple, error: str, values: Sequence[Triple], rng: np.random.Generator) -> str:
    value = value_of(fact[2])
    if error == "datatype" or not value:
        return str(rng.choice(["unknown", "yes", "Paris", "n/a"]))
    if error.startswith("other"):
        same = [other for other in values if (other[1] == fact[1]) == (error == "other entity")]
        return same[rng.integers(len(same))][2]
    if value.is_date:
        year, rest = fact[2][:-6], fact[2][-6:]
        return (
            f"{int(year) + int(rng.choice([-1000, -100, 100, 1000])):04}{rest}"
            if error == "scale"
            else f"-{year}{rest}"
        )
    factor = 10.0 ** rng.choice([-3, -2, -1, 1, 2, 3]) if error == "scale" else -1
    return literals.canonical(f"{value.amount * factor:.9e}")


def _forest(features: Floats) -> Floats:
    from sklearn.ensemble import IsolationForest

    return np.asarray(IsolationForest(n_estimators=50, random_state=0).fit(features).score_samples(features))


def _forest_by_relation(facts: list[Triple]) -> Floats:
    """One forest for each relation, on the value and its logarithm. Text is as odd as can be."""
    amounts = np.array([value.amount if (value := value_of(tail)) else np.nan for _, _, tail in facts])
    relations, found = np.array([fact[1] for fact in facts]), np.full(len(facts), -1.0)
    for relation in np.unique(relations[~np.isnan(amounts)]):
        own = (relations == relation) & ~np.isnan(amounts)
        found[own] = _forest(
            np.column_stack([amounts[own].clip(-1e30, 1e30), np.arcsinh(100 * amounts[own])])
        )
    return found


def _types(facts: list[Triple], names: list[Name], rng: np.random.Generator) -> None:
    """An entity's types are replaced by those of another that shares none of them."""
    typed = [name for name in names if name.types]
    wrong = {}
    for name in typed:
        if rng.random() < SHARE:
            unlike = [other for other in typed if set(other.types).isdisjoint(name.types)]
            wrong[name.id] = unlike[rng.integers(len(unlike))].types
    graph = Graph.build(facts, [name._replace(types=wrong.get(name.id, name.types)) for name in typed])
    entities = [graph.entities[name.id] for name in typed if name.id in graph.entities]
    ours = np.zeros(len(graph.entities))
    for fit in type_fits(graph):
        ours[fit.entity] = max(ours[fit.entity], fit.suspicion)
    roles = np.zeros((len(graph.entities), 2 * len(graph.relations)))
    roles[graph.owners, graph.edges.labels] = 1
    groups, forest = defaultdict(list), np.zeros(len(graph.entities))
    for entity in entities:
        groups[graph.entity(entity).types[0]].append(entity)
    for members in groups.values():
        forest[members] = _forest(roles[members][:, roles[members].any(axis=0)]) if len(members) > 3 else -0.5
    truth = [graph.entity_ids[entity] not in wrong for entity in entities]
    figures = {"auc": auc(-ours[entities], truth), "isolation forest": auc(forest[entities], truth)}
    report(f"Types ({truth.count(False)} of {len(truth):,})", figures)


def _duplicates(facts: list[Triple], names: list[Name], rng: np.random.Generator) -> None:
    """A copy, whose name lacks a letter or has its words turned, takes a third of the entity's facts."""
    copies = {}
    for name in names:
        if rng.random() < SHARE and len(name.name) > 5:
            cut, words = rng.integers(1, len(name.name)), name.name.split()
            variant = (
                name.name[:cut] + name.name[cut + 1 :]
                if rng.random() < 0.5
                else " ".join([words[-1], *words[:-1]])
            )
            copies[name.id] = Name(f"{name.id}b", variant, types=name.types)

    def end(id: str) -> str:
        return copies[id].id if id in copies and rng.random() < 1 / 3 else id

    graph = Graph.build(
        [(end(head), relation, end(tail)) for head, relation, tail in facts], [*names, *copies.values()]
    )
    planted = {
        frozenset((id, copy.id)) for id, copy in copies.items() if {id, copy.id} <= graph.entities.keys()
    }
    pairs = duplicates(Structure(graph, build(graph, "fast"), Wording(graph, {})))
    found = {frozenset((graph.entity_ids[pair.one], graph.entity_ids[pair.other])) for pair in pairs}
    hits = len(found & planted)
    report(
        f"Duplicates ({len(planted)})",
        {"precision": hits / max(len(found), 1), "recall": hits / len(planted)},
    )


def _table(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()[1:]]
