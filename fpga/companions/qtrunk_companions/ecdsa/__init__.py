"""The ECDSA signer."""
