"""The signer's sources and budget."""

from qtrunk_companions.design import COMPANIONS, CRYPTO, Budget, Design

_FOLDER = COMPANIONS / "ecdsa"
_PACKAGES = [_FOLDER / "qt_ecdsa_pkg.sv", _FOLDER / "qt_ecdsa_program_pkg.sv"]

ECDSA = Design(
    name="ecdsa",
    top="qt_ecdsa",
    rtl=(
        *_PACKAGES,
        CRYPTO / "qt_crypto_ram.sv",
        *sorted(set(_FOLDER.glob("*.sv")) - set(_PACKAGES)),
    ),
    registers=_FOLDER / "qt_ecdsa_regs.rdl",
    budget=Budget(luts=4312, levels=7, dsps=31),
)
DESIGNS = [ECDSA]
