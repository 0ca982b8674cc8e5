PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: benchmarks dashboards demo test lint install

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/newsreel demo

test: $(VENV)/.dev-installed
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.dev-installed
	$(BIN)/python -m benchmarks $(ARGS)

dashboards: $(VENV)/.dev-installed
	$(BIN)/python -m newsreel_metrics.dashboards grafana/dashboards

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/.installed
