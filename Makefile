PYTHON ?= python3
# Installed first. 2.13.0 is the release that the tests run on; any from 2.11 works.
TORCH ?= torch==2.13.0
EXTRAS := train,serve,ray,smplx,dev$(if $(filter Linux,$(shell uname)),$(shell echo ,tensorrt-rtx))
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/full

demo: .venv/lean
	$(BIN)/easygen-rt demo -o demo.mp4

test: .venv/full
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

lint: .venv/full
	.ci/lint

.venv/lean: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/full: .venv/lean
	$(BIN)/pip install -q "$(TORCH)"
	$(BIN)/pip install -q -e ".[$(EXTRAS)]"
	touch $@
