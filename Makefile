PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := 1.6.0
# The tests are many and small: one process per core beats threads inside BLAS.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST := $(ONE_THREAD) $(BIN)/python -m pytest -q -n auto --dist worksteal
# pip gets --no-compile, so only the modules in use are compiled; keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint docs

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed-dev
	$(PYTEST)

test-oldest: export PYTHONPATH := $(abspath $(VENV)/oldest)
test-oldest: $(VENV)/.installed-oldest
	$(BIN)/python -c "import sklearn; assert sklearn.__version__ == '$(OLDEST)'"
	$(PYTEST) $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: $(VENV)/.installed-dev
	$(BIN)/sphinx-build -q -W --keep-going docs docs/_build/html

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e ".[test,dev]"
	touch $@

# Only scikit-learn differs, so it goes into a folder that shadows the newer one.
$(VENV)/.installed-oldest: $(VENV)/.installed-dev
	$(BIN)/python -m pip install -q --no-compile --no-deps --upgrade \
		--target $(VENV)/oldest scikit-learn==$(OLDEST)
	touch $@
