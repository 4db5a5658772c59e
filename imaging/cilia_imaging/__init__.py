"""The image science, as plain functions that return frozen values."""
