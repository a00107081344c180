"""Graphs and models as safetensors."""

import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from safetensors import numpy as safetensors

from kgagent.errors import WorkspaceError
from kgagent.graph.index import Arrays, Edges, Graph, Patch
from kgagent.spans import Span

_FORMAT = {"format": "1"}
_GRAPH = "graph:"


def packed(arrays: Arrays) -> bytes:
    # safetensors silently corrupts strided arrays.
    return safetensors.save({name: np.require(array, None, "C") for name, array in arrays.items()}, _FORMAT)


def unpacked(data: bytes) -> Arrays:
    return dict(sorted(safetensors.load(data).items()))  # Its own order changes from run to run.


def packed_patch(patch: Patch) -> bytes:
    rows = {f"{name}#": rows for name, (rows, _) in patch.items()}
    return zlib.compress(packed(rows | {name: values for name, (_, values) in patch.items()}), 1)


def unpacked_patch(data: bytes) -> Patch:
    arrays = unpacked(zlib.decompress(data))
    return {name: (arrays[f"{name}#"], values) for name, values in arrays.items() if not name.endswith("#")}


def checkpoint(graph: Graph, models: Arrays) -> Arrays:
    """Join a graph's facts with the models made from them."""
    dated = [(row, span) for row, spans in graph.spans.items() for span in spans]
    arrays: dict[str, Any] = graph.edges._asdict() | {
        "ids": np.frombuffer(orjson.dumps([graph.entity_ids, graph.relation_ids]), np.uint8),
        "dated": np.array([row for row, _ in dated], np.int32),
        "spans": np.array([span for _, span in dated], np.float64),
    }
    return models | {_GRAPH + name: array for name, array in arrays.items()}


def save_checkpoint(folder: Path, version: int, arrays: Arrays) -> str:
    """Write a checkpoint durably, and return its file name, which holds its checksum."""
    data = packed(arrays)
    name = f"{version}-{zlib.crc32(data):08x}.safetensors"
    folder.mkdir(exist_ok=True)
    for orphan in folder.glob(f"{version}-*"):  # From a writer that died before its commit.
        orphan.unlink()
    try:
        with (folder / name).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        (folder / name).unlink(missing_ok=True)
        raise WorkspaceError(
            f"{folder / name}: {error.strerror}. Nothing was changed; make room and try again."
        ) from error
    return name


def load_checkpoint(path: Path) -> tuple[Graph, Arrays]:
    data = path.read_bytes() if path.exists() else b""
    if not path.stem.endswith(f"-{zlib.crc32(data):08x}"):
        raise WorkspaceError(
            f"{path} is damaged or missing. `kgagent refresh -w {path.parents[1]}` rebuilds the models; "
            "facts, labels and history are intact."
        )
    arrays = unpacked(data)
    ids, dated, times = (arrays.pop(_GRAPH + name) for name in ("ids", "dated", "spans"))
    entities, relations = (dict(zip(x, range(len(x)), strict=True)) for x in orjson.loads(ids.tobytes()))
    spans: dict[tuple[int, int, int], tuple[Span, ...]] = {}
    for row, time in zip(map(tuple, dated.tolist()), times.tolist(), strict=True):
        spans[row] = (*spans.get(row, ()), Span(*time))
    edges = Edges(*(arrays.pop(_GRAPH + name) for name in Edges._fields))
    return Graph(entities, relations, edges, spans=spans), arrays
