"""TensorFlow's releases: the file that pins them, and getting them into the cache."""
