PYTHON ?= python3
BIN := .venv/bin
# A folder of real matrices for the benchmarks; without one they run on generated data.
DATA ?=
BENCHMARKS := search components wide regression subset omp omp_in_a_loop compat image learning \
	guarantees cli release

.PHONY: demo test mutants soak lint docs bench

demo: .venv/has-base
	$(BIN)/sparsecert demo

test: .venv/has-dev
	$(BIN)/pytest -q

mutants: .venv/has-dev
	$(BIN)/python -m tests.mutants --jobs 2

soak: .venv/has-dev
	$(BIN)/python -m tests.soak

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/has-dev
	$(BIN)/mkdocs build --strict

bench: .venv/has-bench
	set -e; for name in $(BENCHMARKS); do \
		$(BIN)/python -m benchmarks.$$name $(if $(DATA),--data "$(DATA)"); \
	done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(filter-out base,$*),[$*])"
	touch $@
