"""Reads and edits BUILD and .bzl files without running them.

`build_file` reads. `rule_editor` changes one rule's attributes, and `build_edits` adds rules and
loads. Both splice text, which `buildifier` lays out and `sequences` puts in place.
"""
