PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench race real-tables

demo: .venv/installed
	$(BIN)/shrinkage demo --report demo.html

test: .venv/developing
	$(BIN)/pytest --numprocesses auto

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/developing
	$(BIN)/mkdocs build --strict --quiet

bench: .venv/developing
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/everyday.py

race: .venv/developing
	benchmarks/install-peers
	$(BIN)/python benchmarks/race.py all

real-tables: .venv/developing
	benchmarks/install-peers
	$(BIN)/python benchmarks/real_tables.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/developing: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
