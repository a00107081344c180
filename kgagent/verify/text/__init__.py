"""Evidence from text."""

from kgagent.verify.text.reading import FEATURES, Reading

__all__ = ["FEATURES", "Reading"]
