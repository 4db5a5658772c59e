"""Thin clients of the gateway: a watched folder, a DICOM node and a web page."""
