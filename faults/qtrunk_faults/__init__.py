"""The fault suite (docs/security.md)."""
