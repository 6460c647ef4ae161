include agent/cpu/rules.mk agent/fuzz/rules.mk

.PHONY: soak soak-protocol bench-rekeying

soak: soak-protocol
bench: bench-rekeying

soak-protocol: tools
	QTRUNK_SCHEDULES=0..100000 cargo test --release --locked --workspace --test pair schedules

bench-rekeying: setup
	python -m agent.benches.rekeying
