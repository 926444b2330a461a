PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install -qq --disable-pip-version-check
INSTALL := $(BIN)/python $(PIP) -c constraints.txt
CONDA := micromamba create --quiet --yes --override-channels --channel conda-forge
SERVER_PINS := tests/servers/constraints.txt

.PHONY: demo test test-servers test-servers-short servers lint reference benchmarks

demo: .venv/has-promptab  ## Run the example through the flow, on the mock
	@$(BIN)/promptab run --mock

test: .venv/has-tools  ## Run the tests
	@$(BIN)/pytest --quiet --numprocesses 3

test-servers: .venv/has-tools servers .tools/has-litellm .tools/minilm.gguf  ## Test on real servers
	@$(BIN)/pytest --quiet tests/servers

test-servers-short: .venv/has-tools servers  ## Run the few of those tests that CI runs
	@$(BIN)/pytest --quiet tests/servers -m short

servers: .tools/has-conda-servers .tools/smollm2.gguf  ## Install Ollama, llama.cpp and a model

lint: .venv/has-tools  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: .venv/has-tools  ## Write the settings and command reference again
	$(BIN)/python -m docs.reference

benchmarks: .venv/has-tools  ## Install the peers, and time promptab beside them
	$(BIN)/python -m benchmarks.speed

.venv/has-promptab: pyproject.toml constraints.txt
	@echo "Installing into .venv. This takes a minute or two, once."
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --editable .
	@touch $@

.venv/has-tools: .venv/has-promptab
	@$(INSTALL) --editable '.[dev,dask,gepa]'
	@touch $@

# Ollama crashes on llama.cpp's libraries, so each has a prefix of its own.
.tools/has-conda-servers: Makefile
	@$(CONDA) --prefix "$(CURDIR)/.tools/ollama" 'ollama=0.24.0=cpu*'
	@$(CONDA) --prefix "$(CURDIR)/.tools/llamacpp" 'llama.cpp=9222=cpu*'
	@touch $@

.tools/has-litellm: $(SERVER_PINS)
	@$(PYTHON) -m venv .tools/litellm
	@.tools/litellm/bin/python $(PIP) -c $(SERVER_PINS) 'litellm[proxy]'
	@touch $@

.tools/has-gguf: $(SERVER_PINS)
	@$(PYTHON) -m venv .tools/gguf
	@.tools/gguf/bin/python $(PIP) -c $(SERVER_PINS) gguf huggingface-hub safetensors
	@touch $@

.tools/smollm2.gguf: tests/servers/smollm_gguf.py
.tools/minilm.gguf: tests/servers/minilm_gguf.py
.tools/smollm2.gguf .tools/minilm.gguf: .tools/has-gguf tests/servers/conversion.py
	@HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_PROGRESS_BARS=1 \
		.tools/gguf/bin/python $(filter %_gguf.py,$^) $@.part
	@mv $@.part $@
