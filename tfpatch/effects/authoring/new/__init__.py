"""Writing a working set for a new op, for `tfpatch new`.

The op compiles and passes its tests as it is written. Each of its outputs starts as a copy of the
first input of the same type, or else as zeros, and the author then fills in the real work.

`design` checks what was asked for, and makes the choices that the files share. `cpp_files`,
`api_def_files`, `python_files` and `op_test_files` give their texts. `write` puts those in a set.
"""
