"""An emulated QKD network with ETSI GS QKD 014 key managers."""
