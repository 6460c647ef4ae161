"""The cpu engine beside other software encryptors, between two network namespaces."""
