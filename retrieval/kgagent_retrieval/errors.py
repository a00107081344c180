"""Failures that a user can mend. Each message names the place and the remedy, in one line."""


class RetrievalError(Exception):
    """Base of every error that this package raises on purpose."""


class SourceError(RetrievalError):
    """One document cannot be found, read or fetched. The others are not affected."""


class GoneError(SourceError):
    """A source that could be looked for is not there."""
