"""A small tree shaped like TensorFlow's, in each of its layouts. It is original, and builds against a wheel."""
