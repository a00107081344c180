"""Graphs and models as safetensors."""

import mmap
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from safetensors import numpy as safetensors
from zlib_ng.zlib_ng import crc32

from kgagent.errors import WorkspaceError
from kgagent.graph.arrays import Arrays, Patch, prefixed, section
from kgagent.graph.index import Edges, Graph, name_catalogue
from kgagent.graph.lexicon import Catalogue, Lexicon
from kgagent.graph.linking import lookup
from kgagent.spans import Span

_FORMAT = {"format": "2"}
_GRAPH = "graph:"


def packed(arrays: Arrays) -> bytes:
    # safetensors silently corrupts strided arrays.
    return safetensors.save({name: np.require(array, None, "C") for name, array in arrays.items()}, _FORMAT)


def unpacked(data: bytes | mmap.mmap) -> Arrays:
    """Return the arrays by name. Those of a mapped file are views of it, which safetensors would copy."""
    buffer = bytearray(data) if isinstance(data, bytes) else data
    start = 8 + int.from_bytes(buffer[:8], "little")
    arrays = {}
    for name, about in sorted(orjson.loads(buffer[8:start]).items()):
        if name != "__metadata__":
            code, (low, high) = about["dtype"], about["data_offsets"]
            kind = "?" if code == "BOOL" else f"<{code[0].lower()}{int(code[1:]) // 8}"
            arrays[name] = np.frombuffer(memoryview(buffer)[start + low : start + high], kind).reshape(
                about["shape"]
            )
    return arrays


def packed_patch(patch: Patch) -> bytes:
    rows = {f"{name}#": rows for name, (rows, _) in patch.items()}
    return zlib.compress(packed(rows | {name: values for name, (_, values) in patch.items()}), 1)


def unpacked_patch(data: bytes) -> Patch:
    arrays = unpacked(zlib.decompress(data))
    return {name: (arrays[f"{name}#"], values) for name, values in arrays.items() if not name.endswith("#")}


def checkpoint(graph: Graph, models: Arrays) -> Arrays:
    """Join a graph's facts and names with the models made from them."""
    dated = [(row, span) for row, spans in graph.spans.items() for span in spans]
    arrays: dict[str, Any] = graph.edges._asdict() | {
        **prefixed("entities", Lexicon.pack(graph.entities)),
        **prefixed("relations", Lexicon.pack(graph.relations)),
        **prefixed("names", Catalogue.pack(graph.names, (name[1:] for name in graph.names.values()))),
        **prefixed("lookup", lookup(graph)),
        "dated": np.array([row for row, _ in dated], np.int32),
        "spans": np.array([span for _, span in dated], np.float64),
    }
    return models | {_GRAPH + name: array for name, array in arrays.items()}


def save_checkpoint(folder: Path, version: int, arrays: Arrays) -> str:
    """Write a checkpoint durably, and return its file name, which holds its checksum."""
    data = packed(arrays)
    name = f"{version}-{crc32(data):08x}.safetensors"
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
    """Map a checkpoint into memory. The graph has no declarations, nor, in format 1, any names."""
    data: bytes | mmap.mmap = b""
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            # A private map is writable, as fresh arrays are. numba would compile anew for read-only ones.
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    if not data or not path.stem.endswith(f"-{crc32(data):08x}"):
        raise WorkspaceError(
            f"{path} is damaged or missing. `kgagent refresh -w {path.parents[1]}` rebuilds the models; "
            "facts, labels and history are intact."
        )
    models = unpacked(data)
    own = {name.removeprefix(_GRAPH): models.pop(name) for name in list(models) if name.startswith(_GRAPH)}
    entities, relations = Lexicon(section(own, "entities")), Lexicon(section(own, "relations"))
    if "ids" in own:  # Format 1.
        entities, relations = map(Lexicon().extended, orjson.loads(own["ids"].data))
    spans: dict[tuple[int, int, int], tuple[Span, ...]] = {}
    for row, time in zip(map(tuple, own["dated"].tolist()), own["spans"].tolist(), strict=True):
        spans[row] = (*spans.get(row, ()), Span(*time))
    edges, names = Edges(*(own[name] for name in Edges._fields)), name_catalogue(section(own, "names"))
    return Graph(entities, dict(relations), edges, names, (), spans, section(own, "lookup")), models
