PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo try test test-slow bench lint format schemas pins

demo: .venv/installed
	$(BIN)/roadstead demo

try: .venv/installed
	@$(BIN)/python -m tests.support.playground

test: lint
	$(BIN)/python -m pytest -q -ra --tb=short --numprocesses 2 --dist worksteal

test-slow: .venv/installed
	$(BIN)/python -m pytest -q -ra --tb=short -m slow

# For example: make bench ARGS="basic mixed --chart bench.svg"
bench: .venv/installed
	$(BIN)/python -m compileall -q daemon schemas
	$(BIN)/python -m tests.benchmarks.versus_kube $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

schemas: .venv/installed
	$(BIN)/python schemas/generate.py
	$(BIN)/python -m deploy.write_manifests

# Pins the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q --upgrade pip
	$(BIN)/pip install -q --group dev -e ".[kubernetes]"
	$(BIN)/pip freeze --exclude-editable > requirements.txt
	@# A pin must keep the marker that leaves its package out where there is no wheel.
	sed -i.old "/^cel-expr-python==/s/$$/$$(sed -n 's/.*"cel-expr-python[^;]*\(;.*\)",/\1/p' pyproject.toml)/" requirements.txt
	rm requirements.txt.old

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Roadstead needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	$(BIN)/python -m compileall -q daemon schemas
	@touch $@
