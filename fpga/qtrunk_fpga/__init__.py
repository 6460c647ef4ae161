"""Builds, simulates and measures the RTL."""
