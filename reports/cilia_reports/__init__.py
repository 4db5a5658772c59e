"""From a Report to each output format."""
