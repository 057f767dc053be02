PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The NVIDIA wheels take 3.5 GB: leave them out where there is no GPU to use them.
SKIPPED := $(shell nvidia-smi -L >/dev/null 2>&1 && echo '^\#' || echo '^nvidia-')

.PHONY: install demo test lint lock

install: $(VENV)/installed

$(VENV)/installed: requirements.lock setup.cfg
	$(PYTHON) -m venv $(VENV)
	grep -v '$(SKIPPED)' requirements.lock > $(VENV)/requirements.txt
	$(BIN)/pip install --quiet --no-deps --requirement $(VENV)/requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/mbtool demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv.
lock:
	uv pip compile setup.cfg --extra dev --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make lock' --output-file requirements.lock --quiet
