# Any Python with venv can install uv. uv then finds or downloads the Python that .python-version names.
PYTHON ?= python3
UV ?= $(if $(shell command -v uv),uv,.uv/bin/uv)
INSTALL = $(UV) pip install --quiet --only-binary :all: --compile-bytecode --python $(@D) --constraints $< --editable .
TEST_EXTRAS = --requirements pyproject.toml --extra dask --extra plot

.PHONY: demo test

demo: .venv/installed-demo
	.venv/bin/lspi-prep build --dataset demo
	.venv/bin/lspi-train artifacts/demo.h5

# PyG does not import on the latest torch, so its tests have a separate environment.
test: .venv/installed-test .venv-pyg/installed-test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv-pyg/bin/pytest -m pyg
	.venv/bin/pytest -m "not pyg"

.venv/installed-demo: requirements/core.txt pyproject.toml .venv/pyvenv.cfg
	$(INSTALL)
	@touch $@

.venv/installed-test: requirements/core.txt pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) $(TEST_EXTRAS) --group dev
	@touch $@ .venv/installed-demo

.venv-pyg/installed-test: requirements/pyg.txt pyproject.toml .venv-pyg/pyvenv.cfg
	$(INSTALL) $(TEST_EXTRAS) --extra pyg --group test
	@touch $@

.venv/pyvenv.cfg .venv-pyg/pyvenv.cfg: .python-version | $(filter .uv/bin/uv,$(UV))
	$(UV) venv --quiet --clear $(@D)

# Outside the checkout, since pyenv's python3 fails wherever .python-version names a version that is not installed.
.uv/bin/uv:
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet --only-binary :all: uv
