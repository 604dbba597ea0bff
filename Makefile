# Installs the environment and calls `srlex`. docs/guides/runs.md describes the variables.
CORPUS ?=
RUN ?= runs/default
CONFIG ?=
SET ?=
SCHEDULER ?=
BENCH ?=
# h5py and orjson have no builds for Python 3.15.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)

BIN := .venv/bin
# pip chooses the build of torch, and uv installs the rest many times faster.
BOOTSTRAP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
TAGGER := en_core_web_sm
# Prints the Python version, and exits with status 1 if it is below PYTHON_VERSION.
CHECK_VERSION := import sys; print(sys.version_info[:2]); sys.exit(sys.version_info < tuple(map(int, "$(PYTHON_VERSION)".split("."))))

# Values reach the shell as variables, so that spaces and quotes in them stay text.
export CORPUS RUN CONFIG SET SCHEDULER
srlex = if [ -e "$$CORPUS" ]; then set -- "$$CORPUS"; else set -f; set -- $$CORPUS; fi; set -f; \
	[ $(1) = ingest ] || set --; for pair in $$SET; do set -- "$$@" --set "$$pair"; done; \
	exec $(BIN)/srlex $(1) "$$@" --run "$$RUN" $${CONFIG:+--config "$$CONFIG"} $${SCHEDULER:+--scheduler "$$SCHEDULER"}

.PHONY: install ingest train analyze classes test lint docs bench
.NOTPARALLEL:

install: .venv/.installed .venv/.tagger

ingest train analyze classes: .venv/.installed .venv/.tagger
	@$(call srlex,$@)

test: .venv/.test .venv/.tagger
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

lint: .venv/.lint .venv/.test node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/typecheck
	npm run --silent lint

docs: .venv/.test
	$(BIN)/python -m docs.generate_reference

bench: .venv/.bench .venv/.tagger
	$(BIN)/python -m benchmarks $(BENCH)

# An existing .venv is reused if it meets PYTHON_VERSION, unless PYTHON names another version. Otherwise it is
# cleared, because `venv` without --clear would mix the files of both versions.
.venv/.installed: pyproject.toml constraints.txt
	@installed=$$($(BIN)/python -c '$(CHECK_VERSION)' 2>/dev/null) && \
		{ $(BIN)/python -m pip --version || $(BIN)/python -m ensurepip; } >/dev/null 2>&1 || installed=; \
	if [ -n "$$installed" ] && [ "$(origin PYTHON)" = file ]; then exit; fi; \
	requested=$$($(PYTHON) -c '$(CHECK_VERSION)' 2>/dev/null) || { \
		echo "srlex needs Python $(PYTHON_VERSION), and $(PYTHON) is $$($(PYTHON) -V 2>&1 | grep '^Python' || echo missing)." \
			"Set PYTHON to another interpreter, as in: make PYTHON=/path/to/python $(MAKECMDGOALS)" >&2; exit 1; }; \
	[ "$$installed" = "$$requested" ] || $(PYTHON) -m venv --clear .venv
	$(BOOTSTRAP) uv torch
	$(INSTALL) --editable .
	@touch $@

.venv/.test .venv/.lint .venv/.bench: .venv/.installed
	$(INSTALL) --editable '.[$(subst .,,$(suffix $@))]'
	@touch $@

# Only `make lint` needs Node.js, for the report's scripts.
node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

# After a failed download .venv/.tagger is not created, so the next command tries again.
.venv/.tagger: | .venv/.installed
	@if command -v micromamba >/dev/null && micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/tagger" \
		--channel conda-forge --no-deps spacy-model-$(TAGGER)=3.8.0 >/dev/null; then \
		cp -R .venv/tagger/$(TAGGER)* "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"; \
		rm -rf .venv/tagger; \
	else $(BIN)/python -m spacy download $(TAGGER) >/dev/null 2>&1 || true; fi
	@if $(BIN)/python -c 'import importlib.util as u; exit(not u.find_spec("$(TAGGER)"))'; then touch $@; \
	else echo "The English tagger $(TAGGER) could not be downloaded, so the run continues without scores." >&2; fi
