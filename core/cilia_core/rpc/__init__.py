"""Calling and answering the services: connections, admission, security and telemetry."""
