PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo practice test test-quick lint test-clients test-airflow bench deploy dist picture

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit("gpu-policy needs Python 3.11 or later: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint requirements.lock --editable '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 webhook .venv/lib || true  # on every core; a failure only slows an import
	@touch $@

demo: .venv/installed
	@$(BIN)/python -m dev.demo $(if $(KEEP),--keep)

practice: .venv/installed
	@$(BIN)/python -m dev.practice

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests in one file share their servers, so a file stays on one worker.
test: lint
	$(BIN)/pytest --quiet --numprocesses 4 --dist loadfile --no-loadscope-reorder

test-quick: .venv/installed
	$(BIN)/pytest --quiet --numprocesses auto -m 'not programs'

test-clients: .venv/installed
	$(BIN)/pytest -m clients

test-airflow: .venv/installed
	$(BIN)/pytest -m clients tests/test_airflow.py

bench: .venv/installed
	$(BIN)/python -m bench.reviews $(if $(BASELINE),--baseline "$(BASELINE)")
	$(BIN)/python -m bench.node_pools
	$(BIN)/python -m bench.large_objects
	$(BIN)/python -m bench.cluster
	$(BIN)/python -m bench.packing
	$(BIN)/python -m bench.dra
	$(BIN)/python -m bench.sources
	$(BIN)/python -m bench.flavors
	$(BIN)/python -m bench.check
	$(BIN)/python -m bench.explain_and_lint
	$(BIN)/python -m bench.audit
	$(BIN)/python -m bench.pending
	$(BIN)/python -m bench.scheduler
	$(BIN)/python -m bench.replicas

deploy: .venv/installed
	$(BIN)/python -m dev.render_deploy

dist: .venv/installed
	$(BIN)/python -m dev.release --tag "$(TAG)" --image "$(IMAGE)"

# The README's picture of `fleet --output html`. It needs Chromium.
picture: .venv/installed
	$(BIN)/python -m dev.fleet_picture
