"""Designs for small FPGAs, built from the appliance's cells, and their drivers."""
