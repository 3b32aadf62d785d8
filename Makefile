PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup
# Only its weights are used; its own dependencies need a compiler.
RESEMBLYZER := --no-deps Resemblyzer==0.1.4

.PHONY: demo test quick lint bench lock latest

demo: .venv/.installed
	$(BIN)/parczech4speech demo
	$(BIN)/parsvoice demo

test: lint
	$(PYTEST)

# Without the tests that load a recogniser or start a browser, a cluster or many processes.
quick: .venv/.installed-dev
	$(PYTEST) -m 'not real_models and not slow'

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.installed-dev
	$(INSTALL) faster-whisper
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.model_commands
	$(BIN)/python -m benchmarks.rebuild
	$(BIN)/python -m benchmarks.host czech --hours 20
	$(BIN)/python -m benchmarks.speed

# Renews the exact versions that `demo` and `test` install, for every system and Python.
lock: .venv/.installed-dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --upgrade \
		--no-annotate --custom-compile-command 'make lock' --quiet --output-file constraints.txt

# Both demos from a wheel, in an empty environment with the newest of everything.
latest:
	$(PYTHON) -m venv --clear build/latest
	build/latest/bin/pip wheel --no-deps --wheel-dir build/latest .
	build/latest/bin/pip install build/latest/parspeech-*.whl
	cd build/latest && bin/parczech4speech demo && bin/parsvoice demo

# Without build isolation, setuptools is the listed version too.
.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) setuptools
	$(INSTALL) --no-build-isolation --editable .
	$(INSTALL) $(RESEMBLYZER)
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --no-build-isolation --editable '.[dev]'
	touch $@
