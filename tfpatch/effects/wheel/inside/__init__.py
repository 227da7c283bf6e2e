"""Scripts that run in the wheel's own Python, which may be as old as 3.7.

They may import only the standard library, TensorFlow with its dependencies, and each other. They
import each other by bare names, since they run as files and not as a part of tfpatch.

    describe.py      a program: prints how to compile against this TensorFlow
    serve.py         a program: the warm worker of `try` and `package`
    run_test.py      a program: runs one test under Bazel
    package_init.py  becomes the `__init__.py` of a package that `tfpatch package` builds
    hotfix_init.py   the same for a hotfix, which holds changes to existing code
    graft.py         puts new ops and their Python where a full build would have put them
    adopted.py       lets an author's own Python import, and load the library that we built
    own_loads.py     answers that Python's calls of `load_op_library` in a test and its children
    startup/         what such a child runs first
    wrappers.py      gives an op's generated functions the names that its api_def asks for
    inspect_ops.py   compares api_def files with the ops that were loaded
    case_report.py   reports each case of a test as it runs
    case_choice.py   narrows a test file to some of its cases
    run_cpp_test.py  runs the cases of a C++ test
    swap.py          puts changed code in place of the wheel's, with the help of the next five
    staged_modules.py  serves changed modules to `import`
    line_marks.py    records which of their lines run
    redefined_ops.py updates the generated functions of an op whose definition changed
    redirects.py     sends the wheel's calls of a function to its changed version
    other_pythons.py skips a case that starts a Python, which would lack the change
"""
