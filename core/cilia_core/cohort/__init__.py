"""Patients and their videos, from sheets and folders."""
