"""Sets that keep an op's source in its author's own layout. See docs/adopting-an-op.md."""
