"""From the clip of a region to its measures and class."""
