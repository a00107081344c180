"""Run one benchmark. Each is a module of `eval.benchmarks` with a Typer-style `main`."""

import importlib
import pkgutil
import sys

import typer

from eval import benchmarks

names = {module.name.replace("_", "-"): module.name for module in pkgutil.iter_modules(benchmarks.__path__)}
if len(sys.argv) < 2 or sys.argv[1] not in names:
    sys.exit(f"Usage: python -m eval NAME --data FOLDER [--help]\nBenchmarks: {', '.join(names)}")
typer.run(importlib.import_module(f"eval.benchmarks.{names[sys.argv.pop(1)]}").main)
