"""The XTS bridge's sources and budget."""

from qtrunk_companions.design import AES_CELLS, COMPANIONS, CRYPTO, Budget, Design
from qtrunk_fpga.paths import RTL

_FOLDER = COMPANIONS / "xts"
_PACKAGES = [_FOLDER / "qt_sata_pkg.sv", _FOLDER / "qt_xts_pkg.sv"]
_CELLS = ("ram", "stage", "spill", "commit_fifo", "fifo")
_AES = (
    *("key_expand", "column_sums", "column_round"),
    *("sub_bytes", "mix_sums", "round"),
    *("unsub_bytes", "unmix_sums", "inverse_round"),
)

XTS = Design(
    name="xts",
    top="qt_xts",
    rtl=(
        *AES_CELLS,
        *_PACKAGES,
        *(RTL / f"cells/qt_{name}.sv" for name in _CELLS),
        *(CRYPTO / f"qt_aes_{name}.sv" for name in _AES),
        CRYPTO / "qt_crypto_ram.sv",
        *sorted(set(_FOLDER.glob("*.sv")) - set(_PACKAGES)),
    ),
    registers=_FOLDER / "qt_xts_regs.rdl",
    budget=Budget(luts=12_000, levels=7),
    streams=2,
)
DESIGNS = [XTS]
