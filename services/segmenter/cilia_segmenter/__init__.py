"""From an image to its cilia mask."""
