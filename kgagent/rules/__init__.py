"""Rules mined from a graph, and the facts that make them apply to a claim."""

from kgagent.rules.mining import mine
from kgagent.rules.model import FEATURES, Applied, Rules
from kgagent.rules.rule import Measures, Rule

__all__ = ["FEATURES", "Applied", "Measures", "Rule", "Rules", "mine"]
