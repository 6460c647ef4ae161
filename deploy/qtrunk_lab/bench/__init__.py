"""Benchmarks of the lab and the controller: `python -m qtrunk_lab.bench [NAME]...`."""
