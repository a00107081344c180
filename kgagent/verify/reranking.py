"""A small network that reorders a shortlist, trained on the softmax over each list.

It adds to the log-probabilities that the list came with, and starts at zero. So with little to learn
from, it changes little.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Ids

Floats = NDArray[np.float32]

HIDDEN = 64
BATCH = 32
EPOCHS = 30
RATE = 0.003
DECAY = 0.1


class Lists(NamedTuple):
    """n shortlists of m places each.

    Attributes:
        labels: (n,) what each list answers.
        prior: (n, m) log-probabilities.
        features: (n, m, k); NaN where unknown.
    """

    labels: Ids
    prior: Floats
    features: Floats

    def pick(self, rows: NDArray[np.int64]) -> "Lists":
        return Lists(self.labels[rows], self.prior[rows], self.features[rows])


def probabilities(network: Arrays, lists: Lists) -> Floats:
    """Return (n, m) probabilities. An empty network leaves the prior as it is."""
    if not network:
        return _softmax(lists.prior)
    # A relation newer than the network has the last row, which is never trained.
    labels = np.minimum(lists.labels, len(network["label"]) - 1)
    return _forward(network, Lists(labels, lists.prior, _scaled(network, lists.features)))[0]


def fit(lists: Lists, answers: Floats, labels: int) -> Arrays:
    """Fit to how often each place held an answer (n, m), stopping when a tenth of the lists stops gaining.

    Scales `lists.features` in place. Returns an empty network if nothing beats the prior.
    """
    rng = np.random.default_rng(0)
    order = rng.permutation(len(answers))
    watched, trained = np.split(order, [len(order) // 10])
    if len(watched) < 10:
        return {}
    width = lists.features.shape[2]
    sample = np.ma.masked_invalid(lists.features[order[:1000]].reshape(-1, width))
    scale = {"mean": sample.mean(axis=0).filled(0), "spread": sample.std(axis=0).filled(1) + 1e-3}
    scale = {name: array.astype(np.float32) for name, array in scale.items()}
    for features in lists.features:
        features[:] = _scaled(scale, features)
    weights = {
        "inner": rng.normal(0, width**-0.5, (width, HIDDEN)),
        "bias": np.zeros(HIDDEN),
        "label": np.zeros((labels + 1, HIDDEN)),
        "outer": np.zeros(HIDDEN),
        "direct": np.zeros(width),
    }
    weights = {name: array.astype(np.float32) for name, array in weights.items()}
    averaged, first, second = ({name: array * keep for name, array in weights.items()} for keep in (1, 0, 0))
    check = lists.pick(watched)

    def loss(network: Arrays) -> float:
        return -float((answers[watched] * np.log(_forward(network, check)[0] + 1e-9)).sum())

    best: Arrays = {}
    lowest, stale, step = loss(weights), 0, 0
    for _ in range(EPOCHS):
        batches = np.array_split(rng.permutation(trained), len(trained) // BATCH)
        for rows in batches:
            step += 1
            for name, slope in _gradient(weights, lists.pick(rows), answers[rows]).items():
                # AdamW (Loshchilov and Hutter 2019), with an average over the last epoch or so.
                first[name] += 0.1 * (slope - first[name])
                second[name] += 0.01 * (slope * slope - second[name])
                size = np.sqrt(second[name] / (1 - 0.99**step)) + 1e-6
                weights[name] -= RATE * (first[name] / size + DECAY * weights[name])
                averaged[name] += (weights[name] - averaged[name]) / min(step, len(batches))
        stale += 1
        if (now := loss(averaged)) < lowest:
            best, lowest, stale = scale | {name: array.copy() for name, array in averaged.items()}, now, 0
        if stale == 3:
            break
    return best


def _scaled(scale: Arrays, features: Floats) -> Floats:
    return np.asarray(np.nan_to_num(((features - scale["mean"]) / scale["spread"]).clip(-6, 6)))


def _softmax(logits: Floats) -> Floats:
    raised = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-40))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def _forward(network: Arrays, lists: Lists) -> tuple[Floats, Floats]:
    count, places, width = lists.features.shape
    flat = lists.features.reshape(-1, width)
    inputs = (flat @ network["inner"]).reshape(count, places, -1)
    inputs += (network["bias"] + network["label"][lists.labels])[:, None]
    hidden = np.maximum(inputs, 0, out=inputs).reshape(len(flat), -1)
    added = hidden @ network["outer"] + flat @ network["direct"]
    return _softmax(lists.prior + added.reshape(count, places)), hidden


def _gradient(network: Arrays, lists: Lists, answers: Floats) -> Arrays:
    chances, hidden = _forward(network, lists)
    flat = lists.features.reshape(len(hidden), -1)
    error = (chances * answers.sum(axis=1, keepdims=True) - answers).ravel() / len(answers)
    inward = (hidden > 0) * error[:, None] * network["outer"]
    each = inward.reshape(*answers.shape, -1).sum(axis=1)
    label = np.zeros_like(network["label"])
    np.add.at(label, lists.labels, each)
    return {
        "inner": flat.T @ inward,
        "bias": each.sum(axis=0),
        "label": label,
        "outer": error @ hidden,
        "direct": error @ flat,
    }
