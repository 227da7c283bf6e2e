"""Where things are in TensorFlow, found by reading the tree and never from its version number."""
