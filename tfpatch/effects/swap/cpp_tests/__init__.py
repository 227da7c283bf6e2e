"""Building a googletest file as a shared library, which a fork of the worker loads and runs.

of_side.py     the entry point: the tests of the changed side, or of the baseline
building.py    compiles each test, and what it needs from the tree
sources.py     which files of the tree those are
linking.py     links a test, and finds the symbols that nothing defines
googletest.py  installs googletest
main.cc        the functions that wheel/inside/run_cpp_test.py calls
headers/       keeps benchmarks from running, and supplies headers that nothing else does
"""
