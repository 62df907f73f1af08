# make train-mkif | train-casf | train-mner-svg  [DATA=dir] [CONFIG="name ..."] [OUT=dir] [ARGS="..."]
# make test | test-pretrained | lint
# Each target first installs into .venv what it needs.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PROJECTS := $(subst _,-,$(notdir $(patsubst %/configs,%,$(wildcard projects/*/configs))))

# One word for the shell, whatever the path holds.
quoted = '$(subst ','\'',$(1))'
OPTIONS = $(CONFIG:%=--config %) $(if $(DATA),--data.root $(call quoted,$(DATA))) \
	$(if $(OUT),--out $(call quoted,$(OUT))) $(ARGS)

.PHONY: help install test test-pretrained lint $(PROJECTS:%=train-%)

help:
	@sed -n '1,/^$$/s/^# //p' Makefile

install: $(VENV)/.installed

$(PROJECTS:%=train-%): train-%: $(VENV)/.installed
	$(BIN)/mmie $* fit $(OPTIONS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest $(ARGS)

test-pretrained: $(VENV)/.installed-dev
	$(BIN)/pytest -m pretrained $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mmie needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $(VENV)/.installed $@
