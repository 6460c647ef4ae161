# Every recipe runs with the tools that `make setup` installs under .tools/.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
export BASH_ENV := $(CURDIR)/toolchain/env.sh
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

.PHONY: setup tools lock generate programs models lab test lint bench synth soak clean
.DEFAULT_GOAL := setup

# Each of the two has long stretches that use one core.
setup: generate
	@$(MAKE) --jobs 2 programs models

bench synth soak: setup

tools: .tools/python.stamp

.tools/conda.stamp: toolchain/conda.txt toolchain/install.py
	@python3 toolchain/install.py .tools
	@touch $@

.tools/python.stamp: .tools/conda.stamp toolchain/python.lock pyproject.toml
	@echo "setup: installing Python packages"
	@uv pip install --compile-bytecode --python .tools/env/bin/python -r toolchain/python.lock
	@uv pip install --quiet --python .tools/env/bin/python --no-deps --editable .
	@mkdir -p .tools/bin
	@ln -sf ../env/bin/qtrunk .tools/bin/qtrunk
	@touch $@

# Run after changing the dependencies in pyproject.toml.
lock: .tools/conda.stamp
	uv pip compile --quiet --python .tools/env/bin/python --group dev --no-header --no-annotate \
		--output-file toolchain/python.lock pyproject.toml

# Each part adds its own prerequisites to generate, models, lint, bench and synth.
include $(wildcard */rules.mk)

generate: tools

programs: generate
	@cargo build --release --locked --workspace
	@for program in target/release/qtrunk-*; do \
		if [ -x $$program ]; then ln -sf ../../$$program .tools/bin/; fi; done

models: generate

lab: setup
	@exec qtrunk lab

test: setup
	cargo test --release --locked --workspace
	pytest --numprocesses auto --dist loadfile

lint: generate
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	ruff check
	ruff format --check
	mypy

clean:
	rm -rf build target
