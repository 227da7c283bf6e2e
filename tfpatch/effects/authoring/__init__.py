"""Making and changing sets: import, export, capture and rebase."""
