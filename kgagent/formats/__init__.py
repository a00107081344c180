"""Files in and out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgagent.formats.layout import Layout
from kgagent.formats.reading import (
    GraphData,
    Source,
    read_claims,
    read_graph,
    read_graphs,
    read_names,
    read_source_names,
    rereader,
)
from kgagent.formats.verdict_files import as_dict, is_verdict_file, read_verdicts, verdict_in, verdict_writer
from kgagent.formats.writing import record_writer

if TYPE_CHECKING:
    from kgagent.formats.export import write_facts
    from kgagent.formats.kept import check_kept_path, write_kept

__all__ = [
    "GraphData",
    "Layout",
    "Source",
    "as_dict",
    "check_kept_path",
    "is_verdict_file",
    "read_claims",
    "read_graph",
    "read_graphs",
    "read_names",
    "read_source_names",
    "read_verdicts",
    "record_writer",
    "rereader",
    "verdict_in",
    "verdict_writer",
    "write_facts",
    "write_kept",
]

# These bring the RDF and XML libraries, which a single check should not wait for.
_LAZY = {"write_facts": "export", "check_kept_path": "kept", "write_kept": "kept"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
