"""Repeats the 2021 experiment that qtrunk starts from."""
