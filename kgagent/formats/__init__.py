"""Files in and out."""

from kgagent.formats.export import write_facts
from kgagent.formats.kept import check_kept_path, write_kept
from kgagent.formats.layout import Layout
from kgagent.formats.reading import (
    GraphData,
    Source,
    read_claims,
    read_graph,
    read_graphs,
    read_names,
    read_source_names,
)
from kgagent.formats.verdict_files import as_dict, is_verdict_file, read_verdicts, verdict_in, verdict_writer
from kgagent.formats.writing import record_writer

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
    "verdict_in",
    "verdict_writer",
    "write_facts",
    "write_kept",
]
