"""From a patient's videos to a Report."""
