"""Reading C++ without a compiler."""
