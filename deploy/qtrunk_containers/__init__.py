"""The lab in containers: what docker-compose.yml runs."""
