"""Finds what new code uses and this release lacks, by reading the release's own source.

Nothing is compiled or run, so each finding is a warning, but for the syntax of Python 2.
`files.py` is the entry point. It lists the checks for each language.
"""
