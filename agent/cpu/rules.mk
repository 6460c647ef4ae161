.PHONY: bench-cpu

WIREGUARD_VERSION := v0.0.0-20261024220952-b3bc704ef0ee
WIREGUARD := .tools/peers/$(WIREGUARD_VERSION)/wireguard

bench: bench-cpu

# `make bench-cpu OPTIONS=--short` takes under three minutes.
bench-cpu: tools programs $(WIREGUARD)
	PYTHONPATH=agent/cpu python -m cpu_bench --wireguard $(WIREGUARD) $(OPTIONS)

$(WIREGUARD):
	@command -v go > /dev/null || { echo "bench-cpu: install Go, to build wireguard-go"; exit 1; }
	GOBIN=$(abspath $(@D)) go install golang.zx2c4.com/wireguard@$(WIREGUARD_VERSION)
