.PHONY: bench-qkd
bench: bench-qkd

bench-qkd: tools
	cargo bench --quiet --locked --workspace --bench supply
