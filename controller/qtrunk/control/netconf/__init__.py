"""The NETCONF face (RFC 6241), over mutual TLS (RFC 7589)."""
