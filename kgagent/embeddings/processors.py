"""The few operations on tables of vectors that learning needs, on a CPU and on a GPU.

Matrices live on the processor. Row numbers and per-row weights always stay in NumPy.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import vectorised

Matrix = Any
"""A float32 array of NumPy or torch, whichever the processor uses."""

Index = NDArray[np.integer]
Vector = NDArray[np.float32]

# Smaller probabilities change nothing, and would breed slow subnormal numbers.
_FLOOR = np.float32(-30)


class Processor(Protocol):
    xp: Any

    def put(self, values: NDArray[Any]) -> Matrix: ...

    def get(self, values: Matrix) -> NDArray[np.float32]: ...

    def dots(self, left: Matrix, i: Index, right: Matrix, j: Index) -> Vector:
        """Return `left[i] · right[j]`, pair by pair."""

    def add(self, into: Matrix, i: Index, source: Matrix, j: Index, weights: Vector) -> None:
        """Do `into[i] += weights * source[j]`; repeated rows add up."""

    def softmax(self, scores: Matrix, bias: Vector) -> Vector:
        """Turn the rows of `scores + bias` into probabilities in place, and return their log-sums."""

    def descend(
        self, table: Matrix, inertia: Matrix, rows: Index, gradient: Matrix, penalty: Vector, rate: float
    ) -> None:
        """Take an Adagrad step on distinct rows, with `penalty * sum(|z|³)` added to each one's loss.

        `inertia` sums squared gradients. A row whose inertia is infinite stays as it is.
        """


class Cpu:
    """NumPy and compiled loops."""

    xp: Any = np

    def put(self, values: NDArray[Any]) -> Matrix:
        return values

    def get(self, values: Matrix) -> NDArray[np.float32]:
        return np.asarray(values)

    def dots(self, left: Matrix, i: Index, right: Matrix, j: Index) -> Vector:
        return np.asarray(_dots(left, _wide(i), right, _wide(j)))

    def add(self, into: Matrix, i: Index, source: Matrix, j: Index, weights: Vector) -> None:
        _add(into, _wide(i), source, _wide(j), np.ascontiguousarray(weights, np.float32))

    def softmax(self, scores: Matrix, bias: Vector) -> Vector:
        scores += bias
        top = scores.max(axis=1, keepdims=True)
        scores -= top
        np.exp(np.maximum(scores, _FLOOR, out=scores), out=scores)
        total = scores @ np.ones_like(bias)
        scores *= 1 / total[:, None]
        return np.asarray(top[:, 0] + np.log(total))

    def descend(
        self, table: Matrix, inertia: Matrix, rows: Index, gradient: Matrix, penalty: Vector, rate: float
    ) -> None:
        _descend(table, inertia, _wide(rows), gradient, penalty, np.float32(rate))


class Torch:
    """Any torch device."""

    def __init__(self, device: str) -> None:
        import torch

        self.xp = torch
        self._device = device

    def put(self, values: NDArray[Any]) -> Matrix:
        return self.xp.as_tensor(values, device=self._device)

    def get(self, values: Matrix) -> NDArray[np.float32]:
        return np.asarray(values.cpu().numpy())

    def dots(self, left: Matrix, i: Index, right: Matrix, j: Index) -> Vector:
        return self.get((left[self.put(i)] * right[self.put(j)]).sum(1))

    def add(self, into: Matrix, i: Index, source: Matrix, j: Index, weights: Vector) -> None:
        # On CUDA this sums in a fixed order, and `index_add_` does not.
        terms = source[self.put(j)] * self.put(weights.astype(np.float32))[:, None]
        into.index_put_((self.put(i),), terms, accumulate=True)

    def softmax(self, scores: Matrix, bias: Vector) -> Vector:
        scores += self.put(bias)
        totals = scores.logsumexp(1)
        scores.copy_(scores.softmax(1))
        return self.get(totals)

    def descend(
        self, table: Matrix, inertia: Matrix, rows: Index, gradient: Matrix, penalty: Vector, rate: float
    ) -> None:
        at = self.put(rows)
        pairs = table[at].view(len(rows), -1, 2)
        gradient += 3 * self.put(penalty)[:, None] * (pairs * pairs.norm(dim=2, keepdim=True)).flatten(1)
        inertia[at] += gradient * gradient
        table[at] -= rate * gradient / (inertia[at] + 1e-12).sqrt()


CPU = Cpu()


def fastest() -> Processor:
    """Return a CUDA GPU if torch finds one. Importing torch takes seconds, so ask only for long work."""
    from importlib.metadata import version

    if version("torch").endswith("+cpu"):
        return CPU
    import torch

    return Torch("cuda") if torch.cuda.is_available() else CPU


def _wide(index: Index) -> NDArray[np.int64]:
    # One type of argument, so that each loop is compiled once.
    return np.ascontiguousarray(index, np.int64)


@vectorised
def _dots(left: Matrix, i: Index, right: Matrix, j: Index) -> Vector:
    products = np.empty(len(i), np.float32)
    for pair in range(len(i)):
        a, b = left[i[pair]], right[j[pair]]
        total = np.float32(0)
        for k in range(len(a)):
            total += a[k] * b[k]
        products[pair] = total
    return products


@vectorised
def _add(into: Matrix, i: Index, source: Matrix, j: Index, weights: Vector) -> None:
    for pair in range(len(i)):
        a, b, weight = into[i[pair]], source[j[pair]], weights[pair]
        for k in range(len(a)):
            a[k] += weight * b[k]


@vectorised
def _descend(
    table: Matrix, inertia: Matrix, rows: Index, gradient: Matrix, penalty: Vector, rate: np.float32
) -> None:
    for at in range(len(rows)):
        row, sums, slope, pull = table[rows[at]], inertia[rows[at]], gradient[at], np.float32(3) * penalty[at]
        if sums[0] == np.inf:
            continue
        if pull:
            for k in range(len(row) // 2):
                real, imaginary = row[2 * k], row[2 * k + 1]
                force = pull * np.sqrt(real * real + imaginary * imaginary)
                slope[2 * k] += force * real
                slope[2 * k + 1] += force * imaginary
        for k in range(len(row)):
            sums[k] += slope[k] * slope[k]
            row[k] -= rate * slope[k] / np.sqrt(sums[k] + np.float32(1e-12))
