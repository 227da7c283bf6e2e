"""Which lines a change touched, and whether the counts show that they ran.

edits.py        the words that a change added, and the places where it removed some
cpp_words.py    C++ as words, with the `#if` that each stands in
cpp_outline.py  the declaration or statement that each word belongs to
cpp_control.py  what the counts show of a function's statements
cpp_names.py    the names that a declaration gives
cpp.py          the verdict on each changed line of C++
python.py       the same for Python
"""
