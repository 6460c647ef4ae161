"""The inline XTS bridge for SATA disks."""
