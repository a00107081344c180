"""Failures that a user can mend. Each message names the place and the remedy, in one line."""


class KgagentError(Exception):
    """Base of every error that kgagent raises on purpose."""


class InputError(KgagentError):
    """A file, argument or setting cannot be used as given."""


class WorkspaceError(KgagentError):
    """A workspace is missing, busy, damaged or too new."""


class ModelError(KgagentError):
    """A model cannot be loaded, or an LLM cannot be reached."""
