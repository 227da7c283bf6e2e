"""Reading C++ without a compiler: its tokens, its macros and the conditions of its `#if`s."""
