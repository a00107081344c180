"""Rules mined from a graph, and the facts that make them apply to a claim.

Curating them is in `book`, `listing` and `exchange`, which checking a claim does not import.
"""

from kgagent.rules.mining import mine
from kgagent.rules.model import FEATURES, Applied, Rules
from kgagent.rules.rule import Measures, Rule

__all__ = ["FEATURES", "Applied", "Measures", "Rule", "Rules", "mine"]
