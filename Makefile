PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0+cpu
CPU_INDEX := https://download.pytorch.org/whl/cpu

.PHONY: demo test

# Port the sample suite and run it.
demo: .venv/ready
	$(BIN)/porter apply --all
	$(BIN)/porter test

test: .venv/ready node_modules/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	node_modules/.bin/biome check --error-on-warnings
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

# torch_npu aborts beside a CUDA build of torch, which is what a plain `torch` is on PyPI.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' || $(BIN)/pip install --quiet --index-url $(CPU_INDEX) '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# The linter of the review page's script, and the browser driver and accessibility check of its tests.
node_modules/ready: package.json package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts
	touch $@
