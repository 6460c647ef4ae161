"""What the module must compute."""


def encrypt(
    cipher: str, key: bytes, nonce: bytes, associated_data: bytes, plaintext: bytes
) -> tuple[bytes, bytes]:
    return plaintext, bytes(16)
