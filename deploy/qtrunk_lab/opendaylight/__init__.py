"""Runs the OpenDaylight of deploy/opendaylight, in a lab or apart from one."""
