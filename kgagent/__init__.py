"""Fact-checking for knowledge graphs, with calibrated probabilities and evidence you can check."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgagent.claims import Claim
from kgagent.errors import InputError, KgagentError, ModelError, WorkspaceError
from kgagent.verdicts import Conflict, Quote, RulePath, Verdict

if TYPE_CHECKING:
    from kgagent.agent import Agent
    from kgagent.formats import Layout

__all__ = [
    "Agent",
    "Claim",
    "Conflict",
    "InputError",
    "KgagentError",
    "Layout",
    "ModelError",
    "Quote",
    "RulePath",
    "Verdict",
    "WorkspaceError",
]

# These bring NumPy and more, which `kgagent --help` should not wait for.
_LAZY = {"Agent": "kgagent.agent", "Layout": "kgagent.formats"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'kgagent' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
