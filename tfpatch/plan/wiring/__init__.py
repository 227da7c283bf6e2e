"""The rules that make an op part of TensorFlow."""
