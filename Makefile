# `make demo TORCH=2.7.1` and `make test TORCH=2.7.1` use another pair, in a venv of its own.
PYTHON ?= python3
TORCH :=
PAIR := $(shell $(PYTHON) -m porter.releases $(TORCH))
ifeq ($(PAIR),)
$(error There is no pair for TORCH=$(TORCH))
endif
torch := $(word 1,$(PAIR))
torch_npu := $(word 2,$(PAIR))
triton := $(wordlist 3,9,$(PAIR))
VENV := $(if $(TORCH),.venvs/$(torch),.venv)
BIN := $(VENV)/bin
CPU_INDEX := https://download.pytorch.org/whl/cpu

.PHONY: demo test

# Port the sample suite and run it.
demo: $(VENV)/ready
	$(BIN)/porter apply --all
	$(BIN)/porter test

test: $(VENV)/ready $(VENV)/triton-ready $(VENV)/oldest-pytest node_modules/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	node_modules/.bin/biome check --error-on-warnings
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

# The CPU build is a tenth of the size of PyPI's, and an NPU needs it. The simulator runs on both.
$(VENV)/ready: pyproject.toml porter/releases.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==$(torch)+cpu 2>/dev/null \
	  || $(BIN)/pip install --quiet --retries 1 --index-url $(CPU_INDEX) torch==$(torch) \
	  || $(BIN)/pip install --quiet torch==$(torch)
	$(BIN)/pip install --quiet --editable '.[tools]'
	$(BIN)/pip install --quiet --no-deps torch_npu==$(torch_npu)
	touch $@

# PyPI's torch brings NVIDIA's triton, which has the same files as Ascend's.
$(VENV)/triton-ready: $(VENV)/ready
	$(BIN)/pip uninstall --quiet --quiet --yes triton triton-ascend
	$(if $(triton),$(BIN)/pip install --quiet --no-deps $(triton))
	touch $@

# Ascend's image has this pytest, which knows nothing of subtests.
$(VENV)/oldest-pytest: | $(VENV)/ready
	$(BIN)/pip install --quiet --no-deps --target $@ pytest==8.3.2

# The linter of the review page's script, and the browser driver and accessibility check of its tests.
node_modules/ready: package.json package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts
	touch $@
