"""Tier 1, Ground: the machine and text formats. Nothing here knows TensorFlow."""
