.PHONY: fuzz

FUZZ_TARGETS ?= cells peer manifests
# Processor time for each target, so that a busy machine does not shorten the run.
FUZZ_SECONDS ?= 600

# What cargo-fuzz would ask for, less the sanitizers, which need a nightly compiler. Naming the
# platform keeps these flags from build scripts.
FUZZ_PLATFORM := $(shell uname -m)-unknown-linux-gnu
FUZZ_FLAGS := -Cpasses=sancov-module -Cdebug-assertions -Coverflow-checks -Ccodegen-units=1 \
	$(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)

soak: fuzz

fuzz: tools
	RUSTFLAGS="$(FUZZ_FLAGS)" cargo build --release --locked --package qtrunk-fuzz --bin fuzz \
		--features libfuzzer --target $(FUZZ_PLATFORM)
	@for name in $(FUZZ_TARGETS); do \
		python agent/fuzz/run.py target/$(FUZZ_PLATFORM)/release/fuzz $$name $(FUZZ_SECONDS); done
