"""The store: patients' samples with their videos, analyses, reviews and signed reports."""
