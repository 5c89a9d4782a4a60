PYTHON ?= python3
BIN = .venv/bin
PIP = $(BIN)/pip install --quiet --constraint constraints.txt
REQUIREMENTS = setup.cfg pyproject.toml constraints.txt

.PHONY: demo abide test lint docs benchmarks

demo: .venv/core
	$(BIN)/python examples/demo.py

abide: .venv/core
	$(BIN)/python examples/abide_connectomes.py

test: .venv/test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

benchmarks: .venv/test
	$(BIN)/python -m benchmarks

.venv/core: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

# pyradiomics builds only against the numpy at hand, and only on Python 3.11.
.venv/test: .venv/core
	$(PIP) --editable '.[test]' setuptools wheel
	$(PIP) --no-build-isolation 'pyradiomics; python_version < "3.12"'
	touch $@

.venv/dev: .venv/test
	$(PIP) --editable '.[dev]'
	touch $@
