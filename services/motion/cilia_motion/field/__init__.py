"""What beats in one tile of a field, and how."""
