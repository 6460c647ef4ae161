"""What the RTL must compute. Take it from a library that shares no code with yours."""

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305


def encrypt(
    cipher: str, key: bytes, nonce: bytes, associated_data: bytes, plaintext: bytes
) -> tuple[bytes, bytes]:
    """Returns the ciphertext and a 16-byte tag. `nonce` always has 16 bytes."""
    sealed = ChaCha20Poly1305(key).encrypt(nonce[:12], plaintext, associated_data)
    return sealed[:-16], sealed[-16:]
