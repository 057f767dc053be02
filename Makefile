PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
JS := scripts/javascript
PAGE := mbtool/labelling/page
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal
# The NVIDIA wheels take 3.5 GB: leave them out where there is no GPU to use them.
SKIPPED := $(shell nvidia-smi -L >/dev/null 2>&1 && echo '^\#' || echo '^nvidia-')

.PHONY: install demo test test-slow lint docs bench lock

install: $(VENV)/installed

$(VENV)/installed: requirements.lock setup.cfg
	$(PYTHON) -m venv $(VENV)
	grep -v '$(SKIPPED)' requirements.lock > $(VENV)/requirements.txt
	$(BIN)/pip install --quiet --no-deps --requirement $(VENV)/requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/mbtool demo

# Every method and command, once.
test: install
	$(PYTEST) -m 'not slow'

# The rest: every method in every preset, several processes, and the real pretrained encoder.
test-slow: install
	$(PYTEST) -m slow

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

lint: install $(JS)/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(JS)/node_modules/.bin/eslint --config $(JS)/eslint.config.js $(PAGE)
	$(JS)/node_modules/.bin/prettier --print-width 100 --check $(PAGE)/*.js $(PAGE)/*.css

$(JS)/node_modules: $(JS)/package-lock.json
	npm ci --silent --prefix $(JS)

# Half an hour on a quiet machine. It prepares Omniglot in the usual workspace.
bench: install $(VENV)-peers/installed
	$(BIN)/python benchmarks/meta_gradient/race.py --peers $(VENV)-peers/bin/python \
		--out benchmarks/results/meta-gradient.json
	$(BIN)/python benchmarks/throughput.py --out benchmarks/results/throughput.json

$(VENV)-peers/installed: benchmarks/meta_gradient/requirements.txt
	$(PYTHON) -m venv $(VENV)-peers
	$(VENV)-peers/bin/pip install --quiet --requirement $<
	touch $@

# Needs uv.
lock:
	uv pip compile setup.cfg --extra dev --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make lock' --output-file requirements.lock --quiet
