PYTHON ?= python3
BIN := .venv/bin
# What Qt and VTK need to draw without a screen, and the programs that check DICOM and BART's format.
DEBIAN := libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libxkbcommon0 libfontconfig1 libdbus-1-3 libglib2.0-0 libx11-6 \
	fonts-dejavu-core bart dcmtk dicom3tools plastimatch

.PHONY: demo test lint system

demo: .venv/installed
	$(BIN)/cmetainr demo

test: .venv/installed-test system
	$(BIN)/pytest

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports --no-cache

system:
	@if ! command -v apt-get >/dev/null || dpkg -s $(DEBIAN) >/dev/null 2>&1; then :; \
	elif [ "$$(id -u)" = 0 ]; then apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(DEBIAN); \
	else echo "Some tests need: sudo apt-get install $(DEBIAN)"; fi

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable .
	$(BIN)/python -m compileall -q CMetaINRLib
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
