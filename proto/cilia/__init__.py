"""The wire contract of Cilia."""
