# Python stubs of the gRPC APIs. Each folder of .proto files is mapped onto qtrunk/generated, so
# that the stubs import one another from there.
STUBS := controller/qtrunk/generated
STUB_PROTOS := agent/proto/qtrunk/agent/v1/agent.proto $(wildcard controller/proto/*.proto)

generate: $(STUBS)/__init__.py

$(STUBS)/__init__.py: $(STUB_PROTOS) controller/rules.mk | tools
	@python -m grpc_tools.protoc $(addprefix -Iqtrunk/generated=,$(sort $(dir $(STUB_PROTOS)))) \
		--python_out=controller --grpc_python_out=controller \
		--mypy_out=quiet:controller --mypy_grpc_out=quiet:controller \
		$(addprefix qtrunk/generated/,$(notdir $(STUB_PROTOS)))
	@touch $@

# The console's chart library, for the wheel, and axe-core, for its test. The lock holds their hashes.
CHARTS := $(STUBS)/console/uPlot.esm.js

generate: $(CHARTS)

$(CHARTS): controller/package-lock.json | tools
	@mkdir -p build/npm $(@D)
	@cp controller/package.json $< build/npm
	@npm ci --prefix build/npm --cache .tools/cache/npm --loglevel error --ignore-scripts \
		--no-audit --no-fund --no-update-notifier >/dev/null
	@cp $(addprefix build/npm/node_modules/uplot/,LICENSE dist/uPlot.min.css dist/uPlot.esm.js) $(@D)

.PHONY: lint-console fuzz-netconf
lint: lint-console

lint-console: tools
	cd controller && biome ci --error-on-warnings

soak: fuzz-netconf

NETCONF_FUZZ_SECONDS ?= 600

fuzz-netconf: generate
	python controller/fuzz/fuzz_netconf.py build/fuzz/netconf -max_total_time=$(NETCONF_FUZZ_SECONDS)
