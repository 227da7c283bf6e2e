"""TensorFlow's pip package. It is only ever imported in its own interpreter, by the scripts in inside/."""
