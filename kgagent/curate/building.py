"""Building a graph and its models from all of its facts, for `init` and `refresh`."""

from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np

from kgagent.claims import Declaration, Name
from kgagent.curate.history import facts_at
from kgagent.curate.ledger import Ledger
from kgagent.curate.spellings import Spellings
from kgagent.errors import InputError
from kgagent.formats import GraphData
from kgagent.graph.arrays import Arrays, patched, prefixed, section
from kgagent.graph.index import Graph
from kgagent.settings import Effort
from kgagent.store import tensors
from kgagent.store.records import Change, Event, Fact
from kgagent.store.workspace import Workspace


def first_change(facts: Ledger, data: GraphData, names: Sequence[Name], effort: Effort) -> Change:
    """Return the first version of a workspace. `names` overrule those that came with the graph."""
    known = joined([*data.names, *names])
    spellings = Spellings(known)
    facts.tidy(spellings)
    declarations = [one._replace(relation=spellings.relation(one.relation)) for one in data.declarations]
    known |= {name.id: name for name in spellings.merged()}
    del spellings  # Training needs the room.
    graph, models = built(facts, known.values(), declarations, effort)
    events = (Event(fact, True) for fact in facts)
    checkpoint = tensors.checkpoint(graph, models)
    return Change(
        "init",
        "",
        events,
        list(known.values()),
        dict.fromkeys(declarations, True),
        checkpoint=checkpoint,
        effort=effort,
    )


def rebuilt(workspace: Workspace, effort: Effort | None, why: str) -> Change:
    """Return the change that rebuilds the models. It reads no model file, so it also mends a damaged one."""
    lineage = workspace.lineage(workspace.latest())
    effort = effort or workspace.effort(lineage)
    declarations = [one for one, holds in workspace.declarations(lineage).items() if holds]
    graph, models = built(
        facts_at(workspace, lineage[-1]), workspace.names(lineage).values(), declarations, effort
    )
    if models and (stored := workspace.book(lineage)):
        from kgagent.rules import Rules
        from kgagent.rules.book import Book

        arrays = section(models, "rules")
        earlier = Rules(arrays | {"book.entries": np.frombuffer(stored, np.uint8)})
        patched(models, prefixed("rules", Book(graph, Rules(arrays), earlier).patch()))
    return Change("refresh", why, checkpoint=tensors.checkpoint(graph, models), effort=effort)


def built(
    facts: Iterable[Fact], names: Iterable[Name], declarations: Iterable[Declaration], effort: Effort
) -> tuple[Graph, Arrays]:
    """Return the graph of these facts, and its models."""
    if effort not in get_args(Effort):
        raise InputError(f"{effort!r} is no effort. Choose fast, normal or best.")
    graph = Graph.build((fact.claim if fact.dated else fact.triple for fact in facts), names, declarations)
    if not len(graph):
        return graph, {}
    from kgagent.verify.structure.training import build

    return graph, build(graph, effort)


def joined(names: Iterable[Name]) -> dict[str, Name]:
    """Join what several files say of one id. The last name wins, and earlier ones become aliases."""
    known: dict[str, Name] = {}
    for name in names:
        if old := known.get(name.id):
            aliases = (
                alias
                for alias in (*name.aliases, old.name, *old.aliases)
                if alias not in (name.id, name.name)
            )
            types = dict.fromkeys((*name.types, *old.types))
            description = name.description or old.description
            name = Name(name.id, name.name, description, tuple(dict.fromkeys(aliases)), tuple(types))
        known[name.id] = name
    return known
