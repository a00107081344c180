"""Settings for training, chosen from the graph's size and shape so that nobody tunes them."""

import math
from typing import NamedTuple

import numpy as np

from kgagent.embeddings.learning import Loss
from kgagent.embeddings.models import MODELS, ModelName
from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Graph
from kgagent.settings import Effort


class _Size(NamedTuple):
    """What an effort may spend: `numbers` in all entity vectors, and `seconds` within a range of `epochs`."""

    width: int
    numbers: float
    candidates: int
    seconds: float
    epochs: tuple[int, int]


_SIZES: dict[Effort, _Size] = {
    "fast": _Size(96, 32e6, 192, 2, (5, 30)),
    "normal": _Size(256, 128e6, 384, 12, (16, 50)),
    "best": _Size(512, 256e6, 768, 300, (20, 40)),
}


class Plan(NamedTuple):
    """How an embedding is trained.

    Attributes:
        width: Real numbers in an entity's vector.
        candidates: Entities sampled for each step's softmax.
        batch: Queries in a step.
    """

    model: ModelName
    effort: Effort
    width: int
    candidates: int
    batch: int
    epochs: float
    loss: Loss

    @classmethod
    def choose(cls, graph: Graph, effort: Effort, model: ModelName = "complex") -> "Plan":
        size = _SIZES[effort]
        facts, entities = max(len(graph), 1), max(int(np.count_nonzero(np.diff(graph.edges.offsets))), 1)
        width = int(np.clip(min(4 * entities**0.75, size.numbers / entities), 32, size.width)) // 32 * 32
        candidates = size.candidates
        epoch = _seconds(width, min(candidates, entities), facts)
        epochs = float(np.clip(size.seconds / epoch, *size.epochs))
        if model == "complex":
            # The emptier the matrix of entity pairs, the easier it is to learn by heart.
            penalty = float(np.clip(0.0008 * entities / facts**0.5, 0.004, 0.08))
            # Telling relations apart teaches more when there are many, and pays only in longer runs.
            relation_weight = 0.0 if effort == "fast" else min(len(graph.relations) / 400, 0.5)
            loss = Loss(penalty, relation_weight, 0.2, 0.4)
        else:
            loss = Loss(0.002, 0.0, 0.0, 0.1)
        # Small steps cost mostly Python's time, in which no other thread can train.
        batch = max(facts // 128, min(facts // 32, 160) if effort == "fast" else 0)
        return cls(model, effort, width, candidates, int(np.clip(batch, 32, 512)), epochs, loss)

    def steps(self, queries: int, share: float = 1) -> int:
        """Return the number of steps in `share` of the epochs."""
        return math.ceil(share * self.epochs * math.ceil(queries / self.batch))

    def seconds(self, facts: int) -> float:
        """Return roughly how long training takes on one core."""
        return self.epochs * _seconds(self.width, self.candidates, facts)

    def arrays(self) -> Arrays:
        return {"plan": np.array([list(MODELS).index(self.model), list(_SIZES).index(self.effort)], np.int32)}

    @classmethod
    def resumed(cls, arrays: Arrays, graph: Graph) -> "Plan":
        """Return the plan for going on with stored vectors, on the graph as it is now."""
        effort = list(_SIZES)[int(arrays["plan"][1])]
        return cls.choose(graph, effort, model_name(arrays))._replace(width=arrays["entities"].shape[1])


def model_name(arrays: Arrays) -> ModelName:
    return list(MODELS)[int(arrays["plan"][0])]


def _seconds(width: int, candidates: int, facts: int) -> float:
    """Estimate an epoch on one core. A clock would do better, but the vectors would then depend on it."""
    return facts * width * (candidates + 600) * 4e-11
