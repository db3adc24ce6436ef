PYTHON ?= python3
BIN := .venv/bin
# This release has a small CPU-only build on some package indexes. Any from 2.6 on will do.
TORCH ?= torch==2.13.0
unexport SOURCE

.PHONY: help install demo test lint bench repository

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "%-11s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: .venv/installed ## Make .venv/bin/beckon

demo: install ## Recognise gestures in a drawn clip, or in SOURCE=video.mp4 or SOURCE=webcam
	@$(BIN)/beckon demo $(if $(value SOURCE),-- "$$DEMO_SOURCE")
demo: export DEMO_SOURCE := $(patsubst ~/%,$(HOME)/%,$(value SOURCE))

test: .venv/installed-dev ## Run the tests
	$(BIN)/pytest

lint: .venv/installed-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: install ## Measure CPU a frame on the clips in BECKON_DATA
	$(BIN)/beckon bench

repository: install ## Write model_repository/ afresh
	rm -rf model_repository
	$(BIN)/beckon export --out model_repository

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]" "$(TORCH)"
	@touch $@ .venv/installed
