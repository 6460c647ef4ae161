"""The builds of the SDLS design, and their budgets."""

from typing import Literal, get_args

from qtrunk_companions.design import AES_CELLS, COMPANIONS, CRYPTO, Budget, Design
from qtrunk_fpga.paths import RTL

# In the order of their codes in the registers.
Build = Literal["coprocessor", "key-manager", "frames"]
Cipher = Literal["aes-256-gcm", "ascon-aead128"]

KEY_BYTES: dict[Cipher, int] = {"aes-256-gcm": 32, "ascon-aead128": 16}
NONCE_BYTES: dict[Cipher, tuple[int, ...]] = {"aes-256-gcm": (12, 16), "ascon-aead128": (16,)}

_FOLDER = COMPANIONS / "sdls"
_CRYPTO = (
    *("gf128_pkg", "ascon_pkg", "ascon_substitute", "ascon_stage"),
    *("aes_key_expand", "aes_sub_bytes", "aes_mix_sums", "aes_round"),
)
_RTL = (
    *AES_CELLS,
    *(CRYPTO / f"qt_{name}.sv" for name in _CRYPTO),
    *(RTL / f"cells/qt_{name}.sv" for name in ("secded_pkg", "ram", "spill")),
    *sorted(_FOLDER.glob("*.sv"), key=lambda path: (not path.stem.endswith("_pkg"), path)),
)

# By cipher: each build, and then the frames build triplicated.
_LUTS: dict[Cipher, tuple[int, ...]] = {
    "aes-256-gcm": (12_000, 12_000, 12_000, 14_000),
    "ascon-aead128": (3_700, 3_700, 5_000, 7_000),
}
_LEVELS = 12  # for 100 MHz; a voter adds one


def sdls(build: Build, cipher: Cipher, triplicated: bool = False) -> Design:
    kind = get_args(Build).index(build)
    return Design(
        name=f"{build}-{cipher}{'-tmr' * triplicated}",
        top="qt_sdls",
        rtl=_RTL,
        registers=_FOLDER / "qt_sdls_regs.rdl",
        budget=Budget(
            _LUTS[cipher][kind + triplicated], _LEVELS + triplicated, 2 * (build == "frames")
        ),
        streams=1,
        parameters={
            "Build": kind,
            "Cipher": get_args(Cipher).index(cipher),
            "Triplicated": int(triplicated),
        },
    )


DESIGNS = [
    *(sdls(build, cipher) for build in get_args(Build) for cipher in get_args(Cipher)),
    *(sdls("frames", cipher, triplicated=True) for cipher in get_args(Cipher)),
]
