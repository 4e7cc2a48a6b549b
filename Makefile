PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
# On every core, which pip does not do. As with pip, a library's file that does not compile is passed over.
COMPILE := $(BIN)/python -m compileall -qq -j0 -x '/tests/' .venv/lib build/__editable__* || true

# The strict editable install links each file by name, so a new or removed file needs a fresh one.
SOURCES := $(shell find app flows tasks sql data -type f -not -name '*.pyc' | sort | cksum | cut -d' ' -f1)
LINKED := build/linked-$(SOURCES)

.PHONY: demo test test-slow pytest lint install docs constraints

demo: $(LINKED)
	$(BIN)/proxygap demo

# Side by side, since lint keeps only one core busy.
test: install
	@$(MAKE) --no-print-directory -j2 lint pytest

# The tests of schedules mostly wait, so they start early, and there are more workers than cores.
# With the cores full, the libraries' own threads would only add to the work.
pytest: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist loadgroup --no-loadscope-reorder -m "not slow"

test-slow: install
	$(BIN)/pytest -q -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p proxygap
	$(BIN)/sqlfluff lint sql
	$(BIN)/lint-imports --no-cache

docs: $(LINKED)
	$(BIN)/python -m proxygap.tasks.analyses.registry > docs/data-dictionary.md
	$(BIN)/python -m proxygap.tasks.validation.registry > docs/validation.md

install: .venv/dev-installed $(LINKED)

# The pip that comes with Python 3.11 takes twice as long to install all this.
$(BIN)/python:
	$(PYTHON) -m venv --upgrade-deps .venv

$(LINKED): pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable . --config-settings editable_mode=strict
	@$(COMPILE)
	@rm -f build/linked-* && touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]' --config-settings editable_mode=strict
	@$(COMPILE)
	@touch $@ $(LINKED)

# Pin afresh, for every platform and supported Python, after a change to the dependencies.
constraints: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt
