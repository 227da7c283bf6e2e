"""Running sets against many revisions of TensorFlow. `run.run_matrix` is the way in."""
