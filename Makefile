PYTHON ?= python3
BIN := .venv/bin
# This release has a small CPU-only build on some package indexes. Any from 2.6 on will do.
TORCH ?= torch==2.13.0
unexport SOURCE

.PHONY: help install demo test test-gpu lint bench loadtest chaos soak generated

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-11s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: .venv/installed ## Make .venv/bin/beckon

demo: install ## Recognise gestures in a drawn clip, or in SOURCE=video.mp4 or SOURCE=webcam
	@$(BIN)/beckon demo $(if $(value SOURCE),-- "$$DEMO_SOURCE")
demo: export DEMO_SOURCE := $(patsubst ~/%,$(HOME)/%,$(value SOURCE))

test: .venv/installed-dev ## Run the tests
	$(BIN)/pytest -n 2 --dist loadfile -m "not gpu and not realtime"
	$(BIN)/pytest -n 2 --dist loadfile -m realtime

test-gpu: $(BIN)/python ## Run the tests that need an NVIDIA GPU, and print frames a second
	$(BIN)/python -m pip install --quiet --editable ".[dev,tensorrt]"
	$(BIN)/pytest -m gpu -s

lint: .venv/installed-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: install ## Measure CPU a frame, and a venue's delay, on the clips in BECKON_DATA
	$(BIN)/beckon bench
	$(BIN)/beckon bench --venue

loadtest: .venv/installed-loadtest ## Find a server's capacity with Locust; ARGS go to `beckon loadtest`
	$(BIN)/beckon loadtest $(ARGS)

chaos: install ## Kill, freeze and flood servers behind HAProxy, under cameras with known gestures
	$(BIN)/beckon drill chaos
	$(BIN)/beckon drill abuse

soak: install ## Run for 30 minutes, or MINUTES, with cameras coming and going
	$(BIN)/beckon drill soak --minutes $(or $(MINUTES),30)

generated: .venv/installed-dev ## Write the model repositories, dashboards and venue schema afresh
	$(BIN)/python deploy/grafana/make_dashboards.py deploy/grafana/dashboards
	$(BIN)/beckon schema > docs/venue.schema.json
	rm -rf model_repository deploy/torchscript deploy/tensorrt
	$(BIN)/beckon export --out model_repository
	$(BIN)/beckon export --target torchscript --configs-only --out deploy/torchscript
	$(BIN)/beckon export --target tensorrt --configs-only --out deploy/tensorrt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-loadtest: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[loadtest]"
	@touch $@ .venv/installed

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]" "$(TORCH)"
	@touch $@ .venv/installed .venv/installed-loadtest
