"""Building and testing the applied sets with Bazel.

Callers use `job`, with the options in `options`. The rest, in the order in which a run needs it:

    Choosing targets   targets makes a selection from the BUILD files, with applied_changes,
                       holders, macros and upstream_tests; listing and confirming let Bazel
                       correct it
    Getting ready      tree_bazel, build_python, configure
    Running            full (the steps of an ordinary build) or prebuilt/ (against the wheel);
                       both go through runner, remote and tool
    Reading results    events, outcomes, failures, public_names
"""
