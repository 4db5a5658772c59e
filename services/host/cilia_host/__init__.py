"""Wires the services together and starts them."""
