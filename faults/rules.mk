.PHONY: soak-faults

soak: soak-faults

soak-faults: setup
	python -m qtrunk_faults $(OPTIONS)
