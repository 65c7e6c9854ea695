# Every target sets up what it needs, starting from Python 3.11 or later and make.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test lint format protos lock wheel bench eval redis

demo: $(READY)
	$(BIN)/sheaf collect "how do we rotate keys?" --from examples/notes --data-dir .tools/demo

test: $(READY) redis
	$(BIN)/pytest $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code
	$(BIN)/python scripts/protos.py --check

format: $(READY)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/buf format --write

protos: $(READY)
	$(BIN)/python scripts/protos.py

wheel: $(READY)
	$(BIN)/uv build --wheel

LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate --python-version 3.11
lock:
	$(LOCK) pyproject.toml --all-extras -o requirements/runtime.txt
	$(LOCK) pyproject.toml --all-extras --group dev -c requirements/runtime.txt -o requirements/dev.txt

redis:
	@scripts/install-tools.sh redis-server

$(READY): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sheaf needs Python 3.11 or later: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/pip install --quiet "$$(grep -o '^uv==[0-9.]*' requirements/dev.txt)"
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --require-hashes -r requirements/dev.txt
	$(BIN)/uv pip install --quiet --python .venv --no-deps --editable .
	touch $@
