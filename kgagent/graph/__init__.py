"""The graph in memory: its array index, names, wording and constraints."""
