PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export SHEARPIN_TEST_TOOLS ?= $(HOME)/.cache/shearpin-test-tools

.PHONY: demo test test-slow test-all lint bench docs tools toolchains bots local-model

demo: $(VENV)/installed
	@$(BIN)/shearpin demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test-slow: $(VENV)/installed-dev tools
	$(BIN)/pytest -q -n auto --dist worksteal -m slow

test-all: test test-slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-dev
	@missed=0; for script in bench.py guard.py runaway/score.py; do \
		$(BIN)/python benchmarks/$$script || missed=1; \
	done; exit $$missed

docs: $(VENV)/installed
	$(BIN)/python scripts/command_reference.py > docs/commands.md
	$(BIN)/python scripts/audit_reference.py > docs/audit-rules.md
	$(BIN)/python scripts/spec_schema.py > docs/loop.schema.json

local-model: $(VENV)/installed-dev
	@PYTHON=$(PYTHON) scripts/local-model.sh $(BIN)/shearpin "$(HOME)/.cache/shearpin-local-model"

tools: toolchains bots

toolchains:
	@PYTHON=$(PYTHON) scripts/install-test-tools.sh "$(SHEARPIN_TEST_TOOLS)"

bots:
	@scripts/install-bots.sh "$(SHEARPIN_TEST_TOOLS)/bots"

$(VENV)/installed: pyproject.toml constraints.txt
	@command -v $(PYTHON) >/dev/null || { echo "There is no $(PYTHON). Shearpin needs Python 3.11 or later." >&2; exit 1; }
	@$(PYTHON) scripts/check_python.py
	@echo "Installing Shearpin in $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	@echo "Installing the development tools in $(VENV)"
	@$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e ".[dev]"
	@touch $@
