PYTHON ?= python3.14
VENV ?= .venv
SEEDS ?= 384

# With an NVIDIA GPU, `make run` also installs JAX's CUDA build and the fused kernel.
GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo $(VENV)/.gpu)
INSTALL := $(VENV)/bin/python -m pip install --quiet

.PHONY: run test lint

run: $(VENV)/.base $(GPU)
	$(VENV)/bin/jaxera claims --seeds $(SEEDS)

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest -n auto --maxprocesses 4

lint: $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# venv would keep an earlier interpreter, whatever PYTHON is now.
$(VENV)/.base: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { \
	  echo "jaxera needs Python 3.14; h5py has no build for 3.15 yet. Install it beside yours, as with"; \
	  echo "'uv python install 3.14' or 'pyenv install 3.14', or name it: make PYTHON=/path/to/python"; \
	  exit 1; } >&2
	@if [ -e $(VENV)/pyvenv.cfg ]; then rm -f $(VENV)/bin/python*; fi
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -r requirements.txt -e .
	touch $@

$(VENV)/.gpu: $(VENV)/.base
	$(INSTALL) "jax[cuda12]" -e .
	$(INSTALL) -e ".[kernel]" || echo "The fused kernel did not install, so XLA will train on the GPU."
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) -e ".[$*]"
	touch $@
