.PHONY: wheel wheel-contents

wheel: tools
	uv build --wheel --python .tools/env/bin/python --out-dir build/dist

# With --workspace, the features are those of `make programs`, so nothing compiles twice. The
# linker records a search path into .tools/, which no installed program may load libraries from.
wheel-contents: generate
	cargo build --release --locked --workspace --bin qtrunk-agent --target-dir target
	install -D target/release/qtrunk-agent build/wheel/qtrunk-agent
	patchelf --remove-rpath build/wheel/qtrunk-agent
