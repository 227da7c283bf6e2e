"""Running sets against many revisions."""
