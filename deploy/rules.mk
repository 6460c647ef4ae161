.PHONY: opendaylight dashboards promtool bench-lab

-include deploy/containers/rules.mk

# Only OpenDaylight needs Java, so `make setup` leaves it out.
.tools/java/stamp: deploy/rules.mk
	@python3 toolchain/install.py $(@D) openjdk=21 maven=3.9.16
	@touch $@

opendaylight: build/opendaylight/qtrunk.jar

build/opendaylight/qtrunk.jar: .tools/java/stamp $(shell find deploy/opendaylight -type f)
	@export JAVA_HOME=$(CURDIR)/.tools/java/env/lib/jvm; PATH="$$JAVA_HOME/bin:$(CURDIR)/.tools/java/env/bin:$$PATH" \
		MAVEN_OPTS="-XX:TieredStopAtLevel=1 -Dmaven.repo.local=.tools/java/maven $$MAVEN_OPTS" \
		deploy/opendaylight/build $(@D)

dashboards: tools
	python deploy/grafana/dashboards.py build/dashboards

test: promtool

# conda-forge's Prometheus lacks it. Debian's package is only unpacked, as it would start a service.
promtool: tools
	@command -v promtool >/dev/null || { mkdir -p .tools/promtool && cd .tools/promtool \
		&& { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; } \
		&& dpkg-deb --extract *.deb . && mv usr/bin/promtool ../bin/ && rm -r ../promtool; } \
		|| echo "setup: found no promtool; the tests of metrics and alerts need it on the path"

bench: bench-lab

bench-lab: setup
	python -m qtrunk_lab.bench
