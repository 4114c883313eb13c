STUDY ?= demo
# venv, or conda for the environment of environment.yml in .conda
ENV ?= venv
PYTHON := .$(ENV)/bin/python
READY := .$(ENV)/ready
# h5py is not yet built for a later Python than this.
VERSION := $(shell cat .python-version)
CONDA = $(shell command -v micromamba || command -v mamba || command -v conda)
PYTEST = env -u STUDY -u PYTHON -u TOPYFIC_MAKE_VARIABLES -u MAKEFLAGS $1 -m pytest -n 2 --dist loadgroup $(PYTEST_ARGS)

include study.mk

.PHONY: env test test-newest lint lock bench bench-quality bench-ablation bench-errors bench-paper
env: $(READY) ## Set up the environment (ENV=conda to use environment.yml)

.venv/ready: requirements.lock pyproject.toml .python-version
	@python3 scripts/check_platform.py python$(VERSION)
	test -x .venv/bin/python$(VERSION) || python$(VERSION) -m venv --clear .venv
	$(PYTHON) -m pip install --quiet --no-deps --requirement requirements.lock --editable .
	@touch $@

.conda/ready: environment.yml requirements.lock pyproject.toml
	rm -rf .conda
	"$(CONDA)" env create --yes --quiet --prefix "$$PWD/.conda" --file environment.yml
	@touch $@

test: $(READY) ## Run the tests
	$(call PYTEST,$(PYTHON))

.newest/bin/python:
	python$(VERSION) -m venv .newest

test-newest: .newest/bin/python ## Run the tests beside the newest releases, without the lock
	$< -m pip install --quiet --upgrade --upgrade-strategy eager --editable ".[dask,dev]"
	$(call PYTEST,$<)

lint: $(READY) ## Run ruff and mypy
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

.$(ENV)/bench-ready: $(READY)
	$(PYTHON) -m pip install --quiet --constraint requirements.lock --editable ".[bench]"
	@touch $@

bench: .$(ENV)/bench-ready ## Time us beside scikit-learn and tomotopy
	$(PYTHON) -m benchmarks.speed $(BENCH_ARGS)

bench-quality: .$(ENV)/bench-ready ## Score and time our topics beside cNMF's
	$(PYTHON) -m benchmarks.quality $(BENCH_ARGS)

bench-ablation: $(READY) ## Measure what each step of the default method earns
	$(PYTHON) -m benchmarks.ablation $(BENCH_ARGS)

bench-errors: $(READY) ## Measure the false positive rate and the power of each test
	$(PYTHON) -m benchmarks.errors $(BENCH_ARGS)

.topyfic/ready: benchmarks/topyfic.txt
	"$(CONDA)" create --yes --quiet --prefix "$$PWD/.topyfic" --override-channels --channel conda-forge python=3.10 pip
	.topyfic/bin/python -m pip install --quiet --requirement $<
	.topyfic/bin/python -m pip install --quiet --no-deps Topyfic==0.4.18
	@touch $@

bench-paper: $(READY) .topyfic/ready ## Run Topyfic itself beside our paper preset (needs conda)
	$(PYTHON) -m benchmarks.paper .topyfic/bin/python

lock: ## Pin the dependencies of pyproject.toml anew (needs uv)
	uv pip compile pyproject.toml --extra dask --extra dev --universal --python-version $(VERSION) \
		--upgrade --no-header --no-annotate --quiet --output-file requirements.lock
