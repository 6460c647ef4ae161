.PHONY: opendaylight dashboards bench-lab

-include deploy/containers/rules.mk

# Only OpenDaylight needs Java, so `make setup` leaves it out.
.tools/java/stamp:
	@python3 toolchain/install.py $(@D) openjdk=21 maven=3.9.16
	@touch $@

opendaylight: build/opendaylight/qtrunk.jar

build/opendaylight/qtrunk.jar: .tools/java/stamp $(shell find deploy/opendaylight -type f)
	@export JAVA_HOME=$(CURDIR)/.tools/java/env/lib/jvm; PATH="$$JAVA_HOME/bin:$(CURDIR)/.tools/java/env/bin:$$PATH" \
		MAVEN_OPTS="-XX:TieredStopAtLevel=1 -Dmaven.repo.local=.tools/java/maven $$MAVEN_OPTS" \
		deploy/opendaylight/build $(@D)

dashboards: tools
	python deploy/grafana/dashboards.py build/dashboards

bench: bench-lab

bench-lab: setup
	python -m qtrunk_lab.bench
