.PHONY: netlists

synth: netlists

# Maps only what changed. `make synth ONLY="shell ascon"` leaves out the rest.
netlists: generate
	@python -m qtrunk_fpga.synth --simulate $(ONLY)
