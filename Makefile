PYTHON ?= python3
BIN := .venv/bin
# A folder of real matrices for the benchmarks; without one they run on generated data.
DATA ?=
BENCHMARKS := search components wide regression subset subset_size factors likelihood checker omp \
	noise omp_in_a_loop compat image learning guarantees cli first_call release
LOWEST := .venv/lowest
# The tests that lean most on other libraries.
QUICK_TESTS := tests/runtime tests/inputs tests/models tests/cli/files \
	tests/pca/regression/test_master.py tests/pca/test_estimators.py tests/subset/test_estimators.py

.PHONY: demo test lowest mutants soak lint docs bench

demo: .venv/has-base
	$(BIN)/sparsecert demo

test: .venv/has-dev
	$(BIN)/pytest -q

# The demo and the quick tests, with each dependency at the lowest version that is declared.
# scikit-learn 1.6 needs SCIPY_ARRAY_API to import its own checks.
lowest: .venv/has-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		".[plot,excel,parquet,h5ad,dask]" "pytest>=8" "polars>=1.10"
	$(LOWEST)/bin/sparsecert demo
	SCIPY_ARRAY_API=1 $(LOWEST)/bin/pytest -q $(QUICK_TESTS)

mutants: .venv/has-dev
	$(BIN)/python -m tests.mutants --jobs 2

soak: .venv/has-dev
	$(BIN)/python -m tests.soak
	$(BIN)/python -m tests.soak --interpreted --cases 3000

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
