.PHONY: bench-lab

bench: bench-lab

bench-lab: setup
	python -m qtrunk_lab.bench
