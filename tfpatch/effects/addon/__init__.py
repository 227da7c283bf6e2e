"""A set's ops as an add-on to the pip wheel, with no checkout and no Bazel: `try` and `package`."""
