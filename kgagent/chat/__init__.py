"""Checking and correcting claims by conversation."""

from kgagent.chat.terminal import run

__all__ = ["run"]
