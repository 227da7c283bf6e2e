"""An op, and the role that each of its files has."""
