"""CCSDS Space Data Link Security, and the AEAD coprocessor inside it."""
