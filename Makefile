PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SHARED ?= ../shared

.PHONY: demo test lint docs wheel-check benchmark conformance

demo: $(VENV)/.installed
	$(BIN)/pypesto-ident analyze petab_examples/boarding_school/problem.yaml --threshold chi2 -o out

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict

wheel-check: $(VENV)/.installed
	.ci/check-wheel $(BIN)/python

benchmark: $(VENV)/.installed
	$(BIN)/python benchmarks/speed.py $(SHARED)

conformance: $(VENV)/.installed
	$(BIN)/python benchmarks/conformance.py $(SHARED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ $(VENV)/.installed
