SHELL_RTL := fpga/regs/qt_regs.rdl fpga/rtl/qt_slot_pkg.sv \
	$(wildcard fpga/rtl/cells/*.sv fpga/rtl/shell/*.sv fpga/rtl/shell/*/*.sv)

.PHONY: lint-shell

generate: build/regs/qt_codes_pkg.sv
models: build/shell.so
lint: lint-shell

build/regs/qt_codes_pkg.sv: $(SHELL_RTL) $(wildcard fpga/qtrunk_fpga/register*.py) | tools
	@python -m qtrunk_fpga.registers

build/shell.so: build/regs/qt_codes_pkg.sv fpga/sim/qt_sim_board.sv fpga/sim/shell.cpp
	@echo "setup: compiling the shell's model"
	@python -m qtrunk_fpga.board

lint-shell: generate
	python -m qtrunk_fpga.board lint

include $(wildcard fpga/*/rules.mk)

.PHONY: bench-boards soak soak-boards

bench: bench-boards
soak: soak-boards

bench-boards: setup
	python -m qtrunk_fpga.measure table

soak-boards: setup
	for cipher in aes-256-gcm camellia-256-gcm ascon-aead128; do \
		python -m qtrunk_fpga.measure sizes $$cipher 64 1; done
