"""A built module's manifest.json. The agent reads it through agent/engine/src/manifest.rs."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from qtrunk.errors import QtrunkError

FORMAT = 1
MANIFEST_FILE = "manifest.json"
SIGNATURE_FILE = "signature.json"

MAX_MANIFEST_BYTES = 64 << 10
MAX_SIGNATURE_BYTES = 4 << 10
MAX_IMAGE_BYTES = 64 << 20
MAX_SELF_TEST_BYTES = 960  # what the shell's self-test port holds


class LibraryError(QtrunkError):
    """A module, a signature or a key is refused."""


def _from_hex(value: Any) -> Any:
    return bytes.fromhex(value) if isinstance(value, str) else value


def _known_format(value: int) -> int:
    if value != FORMAT:
        raise ValueError(f"this release reads format {FORMAT}, not {value}")
    return value


Hex = Annotated[bytes, BeforeValidator(_from_hex), PlainSerializer(bytes.hex)]
Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=48)]
Positive32 = Annotated[int, Field(ge=1, lt=1 << 32)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Document(_Table):
    """A file with a format version, which is judged before any other field."""

    format: Annotated[int, AfterValidator(_known_format)]

    @classmethod
    def parse(cls, content: bytes | dict[str, Any], source: object) -> Self:
        """Reads JSON or a table. An error names `source` and the field."""
        try:
            if isinstance(content, bytes):
                return cls.model_validate_json(content)
            return cls.model_validate(content)
        except ValidationError as error:
            # A misspelt key is both unknown and missing; the unknown one points at the mistake.
            first = min(
                error.errors(),
                key=lambda fault: (fault["loc"] != ("format",), fault["type"] != "extra_forbidden"),
            )
            field = ".".join(map(str, first["loc"]))
            reason = first["msg"].removeprefix("Value error, ")
            raise LibraryError(": ".join(filter(None, [str(source), field, reason]))) from None

    def encode(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class SelfTest(_Table):
    key: Hex
    nonce: Annotated[Hex, Field(min_length=16, max_length=16)]
    associated_data: Annotated[Hex, Field(max_length=64)]
    plaintext: Annotated[Hex, Field(min_length=1, max_length=MAX_SELF_TEST_BYTES)]
    ciphertext: Hex
    tag: Annotated[Hex, Field(min_length=16, max_length=16)]


class Cipher(_Table):
    name: Name
    variant: Annotated[int, Field(ge=0, le=15)]
    key_bytes: Annotated[int, Field(ge=1, le=32)]
    strength_bits: Annotated[int, Field(ge=0, le=256)]
    self_test: SelfTest

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        if len(self.self_test.key) != self.key_bytes:
            raise ValueError(f"self_test.key must have key_bytes = {self.key_bytes} bytes")
        if len(self.self_test.ciphertext) != len(self.self_test.plaintext):
            raise ValueError("self_test.ciphertext must be as long as self_test.plaintext")
        if self.strength_bits > 8 * self.key_bytes:
            raise ValueError("strength_bits is more than the key's length")
        return self


def _distinct(ciphers: list[Cipher]) -> list[Cipher]:
    for field in ("name", "variant"):
        if len({getattr(cipher, field) for cipher in ciphers}) < len(ciphers):
            raise ValueError(f"two ciphers have the same {field}")
    if all(cipher.variant for cipher in ciphers):
        raise ValueError("one cipher must be variant 0, under which the shell erases keys")
    return ciphers


Ciphers = Annotated[list[Cipher], Field(min_length=1), AfterValidator(_distinct)]


class Target(_Table):
    board: Name
    shell: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class Artifact(_Table):
    file: Annotated[str, Field(pattern=r"^image(\.[a-z0-9]+)*$", max_length=48)]
    bytes: Annotated[int, Field(ge=1, le=MAX_IMAGE_BYTES)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Manifest(Document):
    name: Name
    version: Positive32
    identity: Positive32
    target: Target
    image: Artifact
    ciphers: Ciphers

    def offers(self, cipher: str) -> bool:
        return any(offered.name == cipher for offered in self.ciphers)
