# Every target sets up .venv first, and needs only Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
DEMO := $(BIN)/mlrec --workspace build/demo

.PHONY: install demo test lint reproduce bench peers pictures lock clean

install: $(READY)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[all,dev]'
	touch $@

demo: $(READY)
	$(DEMO) import sample --force
	$(DEMO) split
	$(DEMO) tune --bins 1..5 --lambdas 2..8
	$(DEMO) fit
	$(DEMO) evaluate
	$(DEMO) recommend data/input-ratings.csv

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: $(READY)
	$(BIN)/python scripts/reproduce.py $(ARGS)

bench: $(READY)
	$(BIN)/python scripts/bench.py $(ARGS)

peers: $(READY)
	$(BIN)/python scripts/peers.py $(ARGS)

pictures: $(READY)
	$(BIN)/python scripts/pictures.py $(ARGS)

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
		--no-emit-package mlrec --custom-compile-command 'make lock' --quiet -o requirements.lock

clean:
	rm -rf $(VENV) build dist
