"""Settings for training, chosen from the graph's size and shape so that nobody tunes them."""

from typing import NamedTuple

import numpy as np

from kgagent.embeddings.learning import Loss
from kgagent.embeddings.models import MODELS, ModelName
from kgagent.graph.index import Arrays, Graph
from kgagent.settings import Effort


class Plan(NamedTuple):
    """How an embedding is trained. It is stored with the vectors, as updates go on in the same way.

    Attributes:
        width: Real numbers in an entity's vector.
        candidates: Entities sampled for each step's softmax.
        batch: Queries in a step.
    """

    model: ModelName
    width: int
    candidates: int
    batch: int
    epochs: float
    loss: Loss

    @classmethod
    def choose(cls, graph: Graph, effort: Effort, model: ModelName = "complex") -> "Plan":
        width, candidates, epochs = {"fast": (96, 256, 5), "normal": (256, 256, 20), "best": (512, 1024, 30)}[
            effort
        ]
        batch = int(np.clip(len(graph) // 64, 32, 512))
        loss = Loss(0.02, 0.0, 0.2, 0.25) if model == "complex" else Loss(0.0, 0.0, 0.0, 0.1)
        return cls(model, width, candidates, batch, epochs, loss)

    def arrays(self) -> Arrays:
        return {"plan": np.array([list(MODELS).index(self.model), *self[1:-1], *self.loss], np.float64)}

    @classmethod
    def of(cls, arrays: Arrays) -> "Plan":
        model, width, candidates, batch, epochs, *loss = arrays["plan"].tolist()
        return cls(list(MODELS)[int(model)], int(width), int(candidates), int(batch), epochs, Loss(*loss))
