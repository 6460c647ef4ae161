.PHONY: wheel wheel-contents

WHEEL_PROGRAMS := qtrunk-agent qtrunk-audit qtrunk-selftest

wheel: tools
	uv build --wheel --python .tools/env/bin/python --out-dir build/dist

# With --workspace, the features are those of `make programs`, so nothing compiles twice. The
# linker records a search path into .tools/, which no installed program may load libraries from.
wheel-contents: generate
	cargo build --release --locked --workspace $(addprefix --bin ,$(WHEEL_PROGRAMS)) --target-dir target
	install -D -t build/wheel $(addprefix target/release/,$(WHEEL_PROGRAMS))
	patchelf --remove-rpath $(addprefix build/wheel/,$(WHEEL_PROGRAMS))
