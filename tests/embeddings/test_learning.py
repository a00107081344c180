import numpy as np
import pytest
import torch

from kgagent.embeddings.learning import Learner, Loss, Table
from kgagent.embeddings.models import MODELS
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.processors import CPU, Cpu, Torch
from kgagent.embeddings.sampling import Candidates, Queries, Sampler
from kgagent.embeddings.training import follow
from kgagent.graph.index import Graph

FACTS = ["arb", "arc", "ard", "bsc", "csc", "dra", "esa", "erb"]
EVERYONE = Candidates(np.arange(5), np.zeros(5, np.float32))


class Recorder(Cpu):
    """Keeps the gradients of a step in place of taking it."""

    def __init__(self):
        self.gradients = []

    def descend(self, table, inertia, rows, gradient, penalty, rate):
        self.gradients.append(np.zeros_like(table))
        self.gradients[-1][rows] = gradient


def learner(name, relation_weight=0.0):
    rng = np.random.default_rng(0)
    entities = 0.5 * rng.standard_normal((5, 8), np.float32)
    labels = rng.standard_normal(MODELS[name].labels(4, 8, rng).shape, np.float32)
    tables = (Table(vectors, np.zeros_like(vectors)) for vectors in (entities, labels))
    return Learner(MODELS[name], *tables, Loss(0, relation_weight, 0, 0.1), rng, Recorder())


def as_complex(vectors):
    return torch.view_as_complex(vectors.reshape(*vectors.shape[:-1], -1, 2).contiguous())


def by_the_paper(name, entities, labels):
    """Return the scores (head, label, tail)."""
    if name == "complex":
        e, r = as_complex(entities), as_complex(labels)
        return torch.einsum("hd,rd,td->hrt", e, r, e.conj()).real
    normals, turns = torch.nn.functional.normalize(labels[:, :8]), as_complex(labels[:, 8:])
    flat = as_complex(entities[:, None] - (entities @ normals.T)[..., None] * normals)
    gaps = (flat * turns / turns.abs())[:, :, None] - flat.transpose(0, 1)
    return -(gaps.real**2 + gaps.imag**2).sum(-1)


@pytest.mark.parametrize(
    ("name", "most", "relation_weight"),
    [("complex", 16, 0), ("complex", 2, 0), ("complex", 1, 0.5), ("rotath", 2, 0)],
)
def test_gradients_are_those_of_the_full_softmax(name, most, relation_weight):
    graph, mine = Graph.build(map(tuple, FACTS)), learner(name, relation_weight)
    mine.step(Queries.of(graph, most), EVERYONE)

    leaves = [torch.tensor(table.vectors, requires_grad=True) for table in (mine.entities, mine.labels)]
    scores, edges = by_the_paper(name, *leaves), (graph.owners, graph.edges.labels, graph.edges.neighbours)
    (-scores.log_softmax(2) - relation_weight * scores.log_softmax(1))[edges].sum().backward()
    for found, leaf in zip(mine.on.gradients, leaves, strict=True):
        np.testing.assert_allclose(found, leaf.grad, atol=1e-4)


def test_distilling_an_unchanged_model_changes_nothing():
    queries, mine = Queries.of(Graph.build(map(tuple, FACTS))), learner("complex")
    teacher = mine.entities.vectors.copy(), mine.labels.vectors.copy()
    mine.step(queries, EVERYONE, teacher=teacher, roles=np.zeros(queries.size, np.float32))
    assert not any(gradient.any() for gradient in mine.on.gradients)


def test_descent_is_adagrad_with_the_cubic_penalty():
    table = np.random.default_rng(0).standard_normal((3, 8), np.float32)
    leaf = torch.tensor(table, requires_grad=True)
    optimiser, inertia = torch.optim.Adagrad([leaf], lr=0.1), np.zeros_like(table)
    for _ in range(3):
        optimiser.zero_grad()
        (leaf.sum() + 0.3 * (as_complex(leaf).abs() ** 3).sum()).backward()
        optimiser.step()
        CPU.descend(table, inertia, np.arange(3), np.ones_like(table), np.full(3, 0.3, np.float32), 0.1)
    np.testing.assert_allclose(table, leaf.detach(), atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_torch_learns_what_the_compiled_loops_learn(model):
    graph = Graph.build(map(tuple, FACTS))
    plan = Plan.choose(graph, "normal", model)._replace(epochs=6)
    compiled, other = (follow(plan, graph, on=on).score(graph.triples) for on in (CPU, Torch("cpu")))
    np.testing.assert_allclose(compiled, other, atol=0.02)


def test_queries_hold_every_edge_once_and_split_hubs():
    graph = Graph.build([(f"e{n}", "r", "hub") for n in range(49)])
    queries = Queries.of(graph)
    asked, answers = queries.edges()
    assert queries.counts[queries.counts > 1].tolist() == [16, 16, 16]
    assert queries.entities[asked].tolist() == graph.owners.tolist()
    assert answers.tolist() == graph.edges.neighbours.tolist()


def test_weights_undo_the_bias_of_sampling():
    sampler, total = Sampler(np.array([100, 0, 5, 1, 1, 2, 3.0]), 3, np.random.default_rng(0)), np.zeros(7)
    for _ in range(4000):
        entities, log_weights = sampler.draw()
        assert len(set(entities)) == 3
        total[entities] += np.exp(log_weights)
    np.testing.assert_allclose(total / 4000, [1, 0, 1, 1, 1, 1, 1], rtol=0.1)
