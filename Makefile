# Every target sets up what it needs, starting from Python 3.11 or later and make.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
BENCH_READY := .venv-bench/.ready
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-cluster lint format protos lock wheel bench bench-backends bench-documents load eval fit redis

demo: $(READY)
	$(BIN)/sheaf collect "how do we rotate keys?" --from examples/notes --data-dir .tools/demo

# The demo, and the imports of every module, at the lowest versions that pyproject.toml allows.
.PHONY: demo-lowest
demo-lowest: $(READY)
	rm -rf .tools/lowest
	$(BIN)/uv venv --quiet --python $(BIN)/python .tools/lowest
	$(BIN)/uv pip install --quiet --python .tools/lowest --resolution lowest-direct --all-extras -r pyproject.toml
	$(BIN)/uv pip install --quiet --python .tools/lowest --no-deps --editable .
	.tools/lowest/bin/sheaf collect "how do we rotate keys?" --from examples/notes --data-dir .tools/lowest/data
	.tools/lowest/bin/python scripts/import_all.py

# The tests start Python hundreds of times, and without bytecode each start compiles whatever was edited.
PYTEST = env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest --numprocesses auto --dist loadgroup

test: $(READY) redis
	$(PYTEST) -m "not cluster" $(ARGS)

test-cluster: $(READY) redis
	@scripts/install-tools.sh helm kubectl kube-apiserver etcd docker-compose promtool grpcurl postgresql pgbouncer opensearch llama.cpp mcp-sdk
	$(PYTEST) -m cluster $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	for release in tests/release/*/protos.binpb; do $(BIN)/buf breaking --against $$release || exit; done
	$(BIN)/buf format --diff --exit-code
	$(BIN)/python scripts/protos.py --check
	$(BIN)/python scripts/reference.py --check

format: $(READY)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/buf format --write

protos: $(READY)
	$(BIN)/python scripts/protos.py
	$(BIN)/python scripts/reference.py

wheel: $(READY)
	$(BIN)/uv build --wheel

bench: $(BENCH_READY) redis
	.venv-bench/bin/python -m benchmarks.speed $(if $(CORPUS),"$(CORPUS)",$(error give CORPUS=<folder or .tar.xz>)) $(ARGS)

load: $(BENCH_READY) redis
	.venv-bench/bin/python -m benchmarks.load $(if $(CORPUS),"$(CORPUS)",$(error give CORPUS=<folder or .tar.xz>)) $(ARGS)

bench-backends: $(BENCH_READY)
	@scripts/install-tools.sh postgresql opensearch
	.venv-bench/bin/python -m benchmarks.backends $(if $(CORPUS),"$(CORPUS)",$(error give CORPUS=<folder or .tar.xz>))

bench-documents: $(BENCH_READY)
	.venv-bench/bin/python -m benchmarks.documents $(if $(DATA),"$(DATA)",$(error give DATA=<folder>))

eval: $(BENCH_READY)
	.venv-bench/bin/python -m benchmarks.recall $(if $(DATA),"$(DATA)",$(error give DATA=<folder>)) $(ARGS)

fit: $(READY)
	$(BIN)/python -m benchmarks.fit $(if $(DATA),"$(DATA)",$(error give DATA=<folder>)) $(ARGS)

LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate --python-version 3.11
lock:
	$(LOCK) pyproject.toml --extra all -o requirements/runtime.txt
	$(LOCK) pyproject.toml --all-extras --group dev -c requirements/runtime.txt -o requirements/dev.txt
	grep -o '^[a-z][^\]*' requirements/runtime.txt | grep -v ^pystemmer | \
		$(LOCK) pyproject.toml --extra code --extra documents --extra semantic --group bench -c - -o requirements/bench.txt

redis:
	@scripts/install-tools.sh redis-server

$(READY): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sheaf needs Python 3.11 or later: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/pip install --quiet "$$(grep -o '^uv==[0-9.]*' requirements/dev.txt)"
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --require-hashes -r requirements/dev.txt
	$(BIN)/uv pip install --quiet --python .venv --no-deps --editable .
	$(BIN)/python -m compileall -q sheaf indexer assembler app
	touch $@

# The peers live apart, because LlamaIndex's retriever needs an older PyStemmer than Sheaf is locked to.
# They are copied, because NLTK does not read data files that are hard links.
$(BENCH_READY): requirements/bench.txt | $(READY)
	test -x .venv-bench/bin/python || $(BIN)/uv venv --quiet --python $(BIN)/python .venv-bench
	$(BIN)/uv pip install --quiet --python .venv-bench --link-mode copy --compile-bytecode \
		--require-hashes -r requirements/bench.txt
	$(BIN)/uv pip install --quiet --python .venv-bench --no-deps --editable .
	touch $@
