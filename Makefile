PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DEMO_RUN ?= runs/demo

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/wallzero train --run $(DEMO_RUN) --minutes 3
	$(BIN)/wallzero duel $(DEMO_RUN) $(DEMO_RUN)/checkpoints/000000.safetensors --games 40 --sims 32

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@ $(VENV)/.installed
