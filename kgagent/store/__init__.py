"""The workspace: versions of facts, labels and models, in SQLite and model files."""
