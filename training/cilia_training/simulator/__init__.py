"""Beating cilia with known truth. Needs only numpy and OpenCV."""
