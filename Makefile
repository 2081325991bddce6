PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: update test test-quick lint snapshots fingerprints bench install

# The main job, on the newest release.
update: install
	$(BIN)/kbtrack update latest
	$(BIN)/kbtrack matrix --on 'sm*'

test: install
	$(BIN)/pytest -n auto

# Leaves out the tests on real releases, so it needs no network.
test-quick: install
	$(BIN)/pytest -n auto -m 'not real'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After FACTS in kbtrack/snapshot/build.py was raised, or the machine data changed.
snapshots: install
	for path in snapshots/*.json; do $(BIN)/kbtrack snapshot "$$(basename "$$path" .json)" || exit; done

# Confirms our tables for code that they were not checked against: make fingerprints REVISIONS=0.36.0
fingerprints: install
	$(BIN)/python -m tests.fingerprints $(REVISIONS)
	$(BIN)/python -m tests.deployments.fingerprints $(REVISIONS)

bench: install
	$(BIN)/pip install --quiet griffe
	$(BIN)/python -m tests.bench $(BENCH)

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
