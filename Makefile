PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export SHEARPIN_TEST_TOOLS ?= $(HOME)/.cache/shearpin-test-tools

.PHONY: demo test test-slow test-all lint bench docs tools toolchains bots newest-tools test-latest local-model

demo: $(VENV)/installed
	@$(BIN)/shearpin demo

# Without bytecode, each worker would compile every test file again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto --dist worksteal

test: $(VENV)/installed-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/installed-dev tools
	$(PYTEST) -m slow

test-all: $(VENV)/installed-dev tools
	$(PYTEST)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_readability.py

bench: $(VENV)/installed-dev
	@scripts/install-temporal.sh "$(SHEARPIN_TEST_TOOLS)"
	@missed=0; for script in bench.py hook.py attempts.py measure.py serve.py guard.py fleet.py runaway/score.py; do \
		$(BIN)/python benchmarks/$$script || missed=1; \
	done; exit $$missed

docs: $(VENV)/installed
	$(BIN)/python scripts/command_reference.py > docs/commands.md
	$(BIN)/python scripts/audit_reference.py > docs/audit-rules.md
	$(BIN)/python scripts/spec_schema.py > docs/loop.schema.json
	$(BIN)/python scripts/demo_picture.py > docs/demo.svg
	cp src/shearpin/specfile/templates/skill.md skills/shearpin/SKILL.md

local-model: $(VENV)/installed-dev
	@PYTHON=$(PYTHON) scripts/local-model.sh $(BIN)/shearpin "$(HOME)/.cache/shearpin-local-model"

tools: toolchains bots newest-tools

toolchains:
	@PYTHON=$(PYTHON) scripts/install-test-tools.sh "$(SHEARPIN_TEST_TOOLS)"

newest-tools:
	@PYTHON=$(PYTHON) scripts/install-newest-tools.sh "$(SHEARPIN_TEST_TOOLS)/newest"

# Not part of CI, because its result depends on what was released today.
test-latest: $(VENV)/installed-dev
	@PYTHON=$(PYTHON) scripts/install-newest-tools.sh "$(SHEARPIN_TEST_TOOLS)/newest" --latest
	$(PYTEST) tests/toolchains/test_newest_releases.py

bots:
	@scripts/install-bots.sh "$(SHEARPIN_TEST_TOOLS)/bots"

# uv takes a fraction of pip's time, but does not read pip's settings, which may name the only index in reach.
PIP := $(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt
install = $(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c constraints.txt -e $(1) || $(PIP) -e $(1)

$(VENV)/created: constraints.txt
	@command -v $(PYTHON) >/dev/null || { echo "There is no $(PYTHON). Shearpin needs Python 3.11 or later." >&2; exit 1; }
	@$(PYTHON) scripts/check_python.py
	@[ -x $(BIN)/pip ] || $(PYTHON) -m venv $(VENV)
	@$(PIP) uv
	@touch $@

$(VENV)/installed: pyproject.toml $(VENV)/created
	@echo "Installing Shearpin in $(VENV)"
	@$(call install,.)
	@touch $@

$(VENV)/installed-dev: pyproject.toml tests/quick_exit.pth $(VENV)/created
	@echo "Installing Shearpin and the development tools in $(VENV)"
	@$(call install,".[dev]")
	@cp tests/quick_exit.pth $(VENV)/lib/python3*/site-packages/
	@touch $@ $(VENV)/installed
