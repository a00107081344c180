"""A curator's work on the graph: changing it, teaching, history and audits."""
