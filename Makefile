PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)/oldest
# The tests are many and small: one process per core beats threads inside BLAS.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST := pytest -q -n auto --dist worksteal
# pip gets --no-compile, so only the modules in use are compiled; keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint docs

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed-dev
	$(ONE_THREAD) $(BIN)/python -m $(PYTEST) $(PYTEST_ARGS)

test-oldest: $(VENV)/.installed-oldest
	$(ONE_THREAD) $(OLDEST)/bin/python -m $(PYTEST) $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: $(VENV)/.installed-dev
	$(BIN)/sphinx-build -q -W --keep-going $(SPHINX_ARGS) docs docs/_build/html

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e ".[test,dev]"
	touch $@

# An environment of its own, with every dependency at the bound that is declared for it.
# Later releases of dateutil need pandas 3, without saying so to pip.
$(VENV)/.installed-oldest: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install -q --no-compile -e ".[test]" "python-dateutil<3" \
		$$(sed -nE '/^(dependencies|frames)/,/^]/s/.*"(.*)>=(.*)".*/\1==\2/p' pyproject.toml)
	touch $@
