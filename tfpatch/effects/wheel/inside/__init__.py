"""Scripts for the wheel's own interpreter: Python 3.7, with only the standard library and TensorFlow."""
