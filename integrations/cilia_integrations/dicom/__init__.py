"""A DICOM node: videos in by C-STORE, and results back to the PACS."""
