.PHONY: bitstream lint-board placements

generate: build/regs/qt_layout_pkg.sv
lint: lint-board
synth: $(if $(ONLY),,placements)

build/regs/qt_layout_pkg.sv: fpga/regs/qt_regs.rdl fpga/board/qt_card_regs.rdl \
		fpga/qtrunk_fpga/register_map.py fpga/qtrunk_fpga/vcu108/registers.py | tools
	@python -m qtrunk_fpga.vcu108 generate

lint-board: generate
	python -m qtrunk_fpga.vcu108 lint

# `make bitstream SIGNER=signer.key` also signs the modules.
bitstream: generate
	@qtrunk library build --target vcu108
	@$(if $(SIGNER),qtrunk library sign --key "$(SIGNER)" build/vcu108/library,\
		echo "Sign the modules with: qtrunk library sign --key KEY build/vcu108/library")

placements: generate
	@python -m qtrunk_fpga.synth.place
