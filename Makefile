PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: help demo test install lint kafka bench constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: .venv/.product ## Send simulated payments through the whole product
	$(BIN)/shadow demo $(ARGS)

# A third worker uses the time in which the others wait for servers, and thread pools would only compete with them.
# In the folders' own order the long acceptance tests come first, so that all workers end together.
test: install ## Run the tests, on real Postgres and Kafka
	@$(BIN)/python -m compileall -q shadow jobs migrations harness
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1 \
		$(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

install: .venv/.development ## Build .venv, with the development tools and model libraries

lint: install ## Check style, formatting, types and import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: ## Run a throwaway Kafka on 127.0.0.1:9092 (needs Java 17+ and Maven)
	@$(PYTHON) -m harness.broker $(ARGS)

bench: install ## Run the benchmarks beside their peers
	$(BIN)/python -m benchmarks $(ARGS)

constraints: install ## Pin what pyproject.toml now needs; ARGS=--upgrade moves the pins
	$(PIP_INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "shadow needs Python 3.11 or later, and $(PYTHON) is: $$($(PYTHON) -V 2>&1)" >&2; \
		echo "Name a newer one, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing shadow into .venv" >&2
	@$(PIP_INSTALL) --editable .
	@touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing shadow and its development tools into .venv" >&2
	@$(PIP_INSTALL) --editable '.[dev]'
	@touch .venv/.product $@
