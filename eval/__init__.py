"""Benchmarks and their peers: `python -m eval NAME --data FOLDER`."""
