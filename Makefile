# Needs only make and Python 3.11 or later. Everything is installed into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/pip install --quiet
# glibc then keeps freed memory, which training would otherwise take from the kernel again at every step.
KEEP_MEMORY := glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=536870912:glibc.malloc.top_pad=67108864
# TensorFlow leaves oneDNN off on older processors, where it still halves the time of a small DSE's steps.
PYTEST := GLIBC_TUNABLES=$(KEEP_MEMORY) TF_ENABLE_ONEDNN_OPTS=1 $(BIN)/python -m pytest --numprocesses auto
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make requirements"

.PHONY: demo test test-slow lint notebooks requirements

demo: $(VENV)/.installed
	$(BIN)/revoca demo

# A file's tests stay in one process, because they share what is trained.
test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow" --dist loadfile --no-loadscope-reorder

# The notebooks, the manual, several workers, JAX, the browser, and further trainings.
test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(VENV)/.installed-notebooks
	$(BIN)/jupyter lab notebooks

# Pins the dependencies of pyproject.toml for every platform, and its server set to the same versions.
requirements: $(VENV)/.installed
	$(INSTALL) uv
	$(PIN) pyproject.toml -o requirements.txt
	$(PIN) --group server --constraints requirements.txt -o requirements-server.txt

$(VENV)/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -r requirements.txt -e .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) -c requirements.txt -e ".[$*]"
	touch $@
