.PHONY: try-containers

# It needs root, podman and debootstrap, and takes minutes, so it is no part of `make test`.
try-containers: generate
	deploy/containers/podman.sh
