PYTHON ?= python3
# For a GPU: make run EXTRAS=cuda
EXTRAS ?=
BIN := .venv/bin
comma := ,
with = .venv/.has-$(1)$(if $(EXTRAS),$(comma)$(EXTRAS))

.PHONY: run test lint benchmark
.PRECIOUS: .venv/.has-%

run: $(call with,run)
	$(BIN)/quicksense $(ARGS)

test: $(call with,test)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(call with,lint)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

benchmark: $(call with,benchmark)
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(patsubst %,[%],$(patsubst $(comma)%,%,$(patsubst run%,%,$*)))"
	touch $@
