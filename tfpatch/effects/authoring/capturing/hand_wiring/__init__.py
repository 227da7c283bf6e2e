"""Turns an op that was wired by hand into `[[op]]`, and keeps what wiring would not derive."""
