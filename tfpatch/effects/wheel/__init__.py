"""TensorFlow's pip package, "the wheel": installing it, and learning how to compile against it.

tfpatch itself never imports TensorFlow. Only the scripts in inside/ do, in the wheel's own Python.
"""
