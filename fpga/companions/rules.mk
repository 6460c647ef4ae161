# Registers are generated and models compiled on first use, so `make setup` does nothing here.
.PHONY: lint-companions synth-companions bench-companions

lint: lint-companions
bench: bench-companions
ifndef ONLY
synth: synth-companions
endif

lint-companions: generate
	python -m qtrunk_companions lint

synth-companions: generate
	@python -m qtrunk_companions synth

bench-companions: setup
	python -m qtrunk_companions bench

include $(wildcard fpga/companions/*/rules.mk)
