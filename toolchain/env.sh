# Source this from the repository's root to use the tools that `make setup` installed.
unset BASH_ENV # make sets it to this file, for its own shells alone
export PATH="$PWD/.tools/bin:$PWD/.tools/env/bin:$PATH"
export CARGO_HOME="$PWD/.tools/cargo"
export CC="$(uname -m)-conda-linux-gnu-gcc"
export CXX="$(uname -m)-conda-linux-gnu-c++"
export AR="$(uname -m)-conda-linux-gnu-ar"
export "CARGO_TARGET_$(uname -m | tr a-z A-Z)_UNKNOWN_LINUX_GNU_LINKER=$CC"
export UV_CACHE_DIR="$PWD/.tools/cache/uv"
export UV_SYSTEM_CERTS=1
