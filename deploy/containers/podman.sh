#!/bin/bash
# Builds and runs docker-compose.yml with Podman, on a machine that can pull no image.
# Usage, as root in the repository's root: podman.sh [COMMAND...]
# COMMAND runs with docker-compose ready for use. By default it is the checks beside this file.
set -euo pipefail

here=deploy/containers
work=${QTRUNK_PODMAN_DIR:-/var/tmp/qtrunk-podman}
export QTRUNK_ENGINE=${QTRUNK_ENGINE:-cpu}
export CONTAINERS_CONF=$work/containers.conf CONTAINERS_STORAGE_CONF=$work/storage.conf

configure() {
    mkdir -p "$work/tmp"
    cat > "$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "/run/qtrunk-podman/libpod"
compat_api_enforce_docker_hub = false
[network]
network_backend = "netavark"
network_config_dir = "$work/networks"
END
    cat > "$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$work/storage"
runroot = "/run/qtrunk-podman/storage"
END
}

# Debian as the official image has it, but trusting this machine's CAs, for a package mirror's sake.
make_base() {
    [ -e "$work/base/etc/trusted.pem" ] || debootstrap --variant=minbase bookworm "$work/base"
    cp /etc/ssl/certs/ca-certificates.crt "$work/base/etc/trusted.pem"
    cp --parents /etc/ssl/certs/java/cacerts "$work/base" 2> /dev/null || true
    tar -C "$work/base" --exclude='*.deb' -c . | podman import --quiet \
        --change=ENV\ {SSL_CERT_FILE,PIP_CERT,CARGO_HTTP_CAINFO,NODE_EXTRA_CA_CERTS}=/etc/trusted.pem \
        --change='ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - qtrunk-base
}

build() {
    TMPDIR=$work/tmp podman build --layers --network=host --pull=never --build-arg=BASE=qtrunk-base "$@"
}

image_of() {
    docker-compose --profile '*' config --format json |
        python3 -c "import json, sys; print(json.load(sys.stdin)['services']['$1']['image'])"
}

# Podman leaves health checks to systemd's timers, which this namespace lacks.
check_health() {
    while sleep 2; do
        podman ps --quiet --filter health=starting | xargs -rn1 podman healthcheck run || true
    done
}

if [ "${1-}" = --isolated ]; then
    shift
    mount -t tmpfs tmpfs /run
    ip link set lo up
    export DOCKER_HOST=unix:///run/podman.sock
    podman system service --time=0 "$DOCKER_HOST" 2> "$work/service.log" &
    until [ -S /run/podman.sock ]; do kill -0 $! && sleep 0.1 || exit; done
    check_health &> /dev/null &
    trap 'docker-compose --progress=quiet --profile "*" down --volumes' EXIT
    [ $# -gt 0 ] || set -- pytest -x -v "$here/trial/check_lab.py"
    "$@"
    exit
fi

configure
podman image exists qtrunk-base || make_base
build --file=$here/Containerfile --target="$QTRUNK_ENGINE" --tag="$(image_of setup)" .
if [[ ${COMPOSE_PROFILES-} = *opendaylight* ]]; then
    build --file=$here/Containerfile --target=opendaylight --tag="$(image_of opendaylight)" .
fi
build --file=$here/trial/Containerfile --tag="$(image_of prometheus)" toolchain
podman image prune --force --filter until=2h > /dev/null
# Its own network leaves the machine's firewall alone, and every process ends with this script.
exec unshare --net --mount --pid --kill-child --mount-proc "$0" --isolated "$@"
