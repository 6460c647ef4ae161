"""The VCU108 target: its sources, registers, clock crossings and Vivado flow (docs/board.md)."""
