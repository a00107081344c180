PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench constraints

demo: .venv/ready
	$(BIN)/kgagent demo
	@echo "\nFirst put kgagent on your path: . $(BIN)/activate"

test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the peers that `python -m eval` compares with.
bench: .venv/ready
	$(BIN)/pip install -q -c constraints.txt -e '.[bench]'

# Pins what is installed now.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("kgagent needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
