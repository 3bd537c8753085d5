PYTHON ?= python3
# For a GPU: make run EXTRAS=cuda
EXTRAS ?=
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
BENCHMARKS ?= curves models designed thresholds training run_lengths joint schedules recordings blocks rare_blocks recovery results tasks
comma := ,
with = $(VENV)/.has-$(1)$(if $(EXTRAS),$(comma)$(EXTRAS))

.PHONY: run test test-all lint docs tutorial benchmark gpu-compile gpu-check
.PRECIOUS: $(VENV)/.has-%

run: $(call with,run)
	$(BIN)/quicksense $(ARGS)

test: $(call with,test)
	$(PYTEST) -m "not slow" $(ARGS)

test-all: $(call with,test)
	$(PYTEST) $(ARGS)

lint: $(call with,lint)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

docs: $(call with,docs)
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site
	@echo "Open build/site/index.html"

# Runs the code of docs/tutorial.md, and writes its printed results, its images and the notebook.
tutorial: $(call with,docs)
	$(BIN)/python docs/tools/tutorial.py

benchmark: $(call with,benchmark)
	set -e; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py $(ARGS); done

# Without a card JAX's CUDA plugin prints errors at every start, so it has its own environment.
gpu-compile:
	$(MAKE) VENV=$(VENV)/cuda $(VENV)/cuda/.has-cuda
	JAX_PLATFORMS=cpu TF_CPP_MIN_LOG_LEVEL=2 $(VENV)/cuda/bin/python benchmarks/gpu_compile.py $(ARGS)

gpu-check: $(call with,cuda$(comma)gpu-check)
	$(BIN)/python benchmarks/gpu_check.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(INSTALL) --quiet --editable ".$(patsubst %,[%],$(patsubst $(comma)%,%,$(patsubst run%,%,$*)))"
	touch $@
