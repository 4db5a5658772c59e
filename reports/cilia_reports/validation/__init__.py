"""A validation of Cilia against a lab's own findings, as a page, tables, JSON and text."""
