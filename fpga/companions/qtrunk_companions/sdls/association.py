"""A security association, as its JSON file describes it."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from qtrunk_companions.sdls.design import KEY_BYTES, NONCE_BYTES, Cipher

FORMAT = 1
MAX_FRAME_BYTES = 2048
MASK_BYTES = 128  # that the logic keeps; it repeats the last four

Direction = Literal["protect", "unprotect"]


def _from_hex(text: object) -> bytes:
    try:
        return bytes.fromhex(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ValueError("must be a string of hexadecimal digits, two for each byte") from None


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Number = Annotated[int, BeforeValidator(_no_boolean)]
Hex = Annotated[bytes, BeforeValidator(_from_hex)]
_AnyCase = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


class Counters(NamedTuple):
    iv: int
    sn: int


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Channel(_Part):
    scid: Number = Field(ge=0, lt=1024)
    vcid: Number = Field(ge=0, lt=64)
    fecf: bool
    check_fecf: bool = True
    segment_header: bool = False
    map: Number | None = Field(None, ge=0, lt=64)
    frame_len: Number | None = Field(None, gt=0, le=MAX_FRAME_BYTES)
    secondary_header_len: Number = Field(0, ge=0, le=64)
    ocf: bool = False


class Security(_Part):
    spi: Number = Field(gt=0, lt=0xFFFF)  # the two extremes are reserved
    service: Annotated[Literal["authenticated-encryption", "authentication"], _AnyCase]
    cipher: Annotated[Cipher, _AnyCase] = "aes-256-gcm"
    key: Hex = Field(repr=False)
    iv_len: Number
    iv_field_len: Number = Field(gt=0)
    sn_field_len: Number = Field(0, ge=0, le=8)
    pad_field_len: Number = Field(0, ge=0, le=2)
    mac_len: Number = Field(16, ge=8, le=16)
    mask: Hex | None = None

    @property
    def encrypts(self) -> bool:
        return self.service == "authenticated-encryption"


class Progress(_Part):
    iv: Hex
    sn: Hex = b""


class Association(_Part):
    version: Literal[1] = 1
    type: Annotated[Literal["tc", "tm"], _AnyCase]
    channel: Channel
    sa: Security
    iv: Hex
    sn: Hex = b""
    window: Number = Field(1024, gt=0, lt=2**32)
    next: dict[Direction, Progress] = {}

    @property
    def head_bytes(self) -> int:
        """Before the security header."""
        if self.type == "tm":
            return 6 + self.channel.secondary_header_len
        return 5 + self.channel.segment_header

    @property
    def data_offset(self) -> int:
        sa = self.sa
        return self.head_bytes + 2 + sa.iv_field_len + sa.sn_field_len + sa.pad_field_len

    @property
    def mask(self) -> bytes:
        """MASK_BYTES of it. Ones follow the given or the standard mask."""
        mask = self.sa.mask
        if mask is None:
            if self.type == "tm":
                head = b"\x00\x0e".ljust(self.head_bytes, b"\0")
            else:
                head = b"\x00\x00\xfc\x00\x00\xff"[: self.head_bytes]
            mask = head + b"\xff\xff" + bytes(self.sa.iv_field_len)
        return mask.ljust(MASK_BYTES, b"\xff")[:MASK_BYTES]

    def counters(self, direction: Direction) -> Counters:
        """The next values. Raising the first ones skips ahead, and lowering them does nothing."""
        starts: list[Association | Progress] = [self, self.next.get(direction, self)]
        return Counters(
            iv=max(int.from_bytes(start.iv) for start in starts),
            sn=max(int.from_bytes(start.sn) for start in starts),
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        for holds, complaint in (*self._channel_rules(), *self._security_rules()):
            if not holds:
                raise ValueError(complaint)
        return self

    def _channel_rules(self) -> list[tuple[bool, str]]:
        channel = self.channel
        if self.type == "tc":
            return [
                (
                    not (channel.frame_len or channel.secondary_header_len or channel.ocf),
                    "channel: frame_len, secondary_header_len and ocf belong to TM, not to TC",
                ),
                (
                    channel.map is None or channel.segment_header,
                    "channel.map: needs segment_header",
                ),
            ]
        least = self.data_offset + self.sa.mac_len + 4 * channel.ocf + 2 * channel.fecf
        return [
            (
                not channel.segment_header and channel.map is None,
                "channel: segment_header and map belong to TC, not to TM",
            ),
            (channel.vcid < 8, "channel.vcid: must be less than 8 for TM"),
            (channel.frame_len is not None, "channel.frame_len: is missing"),
            ((channel.frame_len or 0) > least, f"channel.frame_len: must be more than {least}"),
        ]

    def _security_rules(self) -> list[tuple[bool, str]]:
        sa = self.sa
        key_bytes, iv_sizes = KEY_BYTES[sa.cipher], NONCE_BYTES[sa.cipher]
        rules = [
            (len(sa.key) == key_bytes, f"sa.key: must be {key_bytes} bytes for {sa.cipher}"),
            (
                sa.iv_len in iv_sizes,
                f"sa.iv_len: must be {' or '.join(map(str, iv_sizes))} for {sa.cipher}",
            ),
            (sa.iv_field_len <= sa.iv_len, "sa.iv_field_len: must be at most iv_len"),
            (
                sa.mask is None or len(sa.mask) >= self.data_offset,
                f"sa.mask: must cover the {self.data_offset} bytes before the data",
            ),
            (
                sa.encrypts or not (sa.mask or b"")[MASK_BYTES - 4 :].strip(b"\xff"),
                f"sa.mask: must be all ones after its first {MASK_BYTES - 4} bytes",
            ),
        ]
        starts: dict[str, Association | Progress] = {"": self}
        starts |= {f"next.{name}.": start for name, start in self.next.items()}
        for prefix, start in starts.items():
            rules += [
                (len(start.iv) == sa.iv_len, f"{prefix}iv: must be {sa.iv_len} bytes, as iv_len"),
                (
                    len(start.sn) == sa.sn_field_len,
                    f"{prefix}sn: must be {sa.sn_field_len} bytes, as sn_field_len",
                ),
            ]
        return rules
