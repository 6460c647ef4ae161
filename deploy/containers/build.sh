#!/bin/bash
# The Containerfile's build steps: from /source, in the cached /tree, to /built.
set -euo pipefail
cd /tree

# make and cargo go by times, but the cache outlives checkouts. So only content decides what is new.
rsync --recursive --links --perms --checksum --delete --exclude={/.tools,/build,/target} \
    --exclude={__pycache__,node_modules,/controller/qtrunk/generated,/buildah-cache-lockfile} \
    /source/ .

case $1 in
wheel)
    python3 -m venv /tmp/pip
    /tmp/pip/bin/pip wheel --verbose --no-deps --wheel-dir /built .
    .tools/env/bin/python deploy/grafana/dashboards.py /built/grafana/dashboards
    cp -r deploy/grafana/provisioning /built/grafana/
    ;;
boards)
    make build/shell.so cipher-modules
    . toolchain/env.sh
    cargo build --release --locked --workspace --bin qtrunk-board
    install -D --target-directory /built/boards/env/bin target/release/qtrunk-board
    # The models need a newer C++ library than the base image has.
    install -D --target-directory /built/boards/models build/shell.so \
        .tools/env/lib/lib{stdc++.so.6,gcc_s.so.1}
    patchelf --force-rpath --set-rpath /opt/qtrunk/models /built/boards/env/bin/qtrunk-board
    cp -r build/library /built/boards/models/
    ;;
esac
