"""Whether a claim's dates can be right, given the graph's."""

from kgagent.verify.timing.stage import FEATURES, Timing, ceilings

__all__ = ["FEATURES", "Timing", "ceilings"]
