"""The graph stage: what the graph alone says of a claim, and why."""

from kgagent.verify.structure.model import Structure
from kgagent.verify.structure.signals import FEATURES, SIGNALS

__all__ = ["FEATURES", "SIGNALS", "Structure"]
