"""The compact AES core's sources and budget."""

from qtrunk_companions.design import AES_CELLS, COMPANIONS, CRYPTO, Budget, Design

_FOLDER = COMPANIONS / "aes"

COMPACT_AES = Design(
    name="compact-aes",
    top="qt_compact_aes",
    rtl=(
        *AES_CELLS,
        CRYPTO / "qt_aes_column_sums.sv",
        CRYPTO / "qt_crypto_ram.sv",
        *sorted(_FOLDER.glob("*.sv")),
    ),
    registers=_FOLDER / "qt_compact_aes_regs.rdl",
    budget=Budget(luts=1900, levels=10),
)
DESIGNS = [COMPACT_AES]
