"""The compact AES core."""
