# ONNX Runtime and h5py, which the extras onnx and nir need, have no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin
PIP = $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: fly test test-slow lint recipes peers

fly: .venv/.installed
	$(BIN)/airschool train hover

test: .venv/.tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

# The same checks on every other task, and those that train. ONLY may name some of the files.
test-slow: .venv/.tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow $(ONLY)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Trains every default recipe, which takes about half an hour. ONLY may be --quick, or some tasks.
recipes: .venv/.installed
	$(BIN)/python benchmarks/check_recipes.py $(ONLY)

# The tools that benchmarks/ compares with. l2f compiles from source, which newer pybind11 makes very slow.
peers: .venv/.installed
	$(PIP) pybind11==2.13.6 setuptools wheel hatchling rotorpy stable-baselines3
	CFLAGS=-g0 CXXFLAGS=-g0 $(PIP) --no-build-isolation l2f foundation-policy
	$(PYTHON) -m venv .peers/simulators
	.peers/simulators/bin/python -m pip install --quiet crazyflow
	$(PYTHON) -m venv .peers/rejax
	.peers/rejax/bin/python -m pip install --quiet rejax gymnax==0.0.9

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.tools: .venv/.installed
	$(PIP) --editable '.[dev]'
	touch $@
