"""A working set for a new op. Each output starts as a copy of the first input of its type, or else as zeros."""
