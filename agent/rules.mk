.PHONY: soak soak-protocol

soak: soak-protocol

soak-protocol: tools
	QTRUNK_SCHEDULES=0..100000 cargo test --release --locked --workspace --test pair schedules
