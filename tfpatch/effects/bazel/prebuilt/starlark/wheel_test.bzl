"""A Python test that runs in the wheel's interpreter, named by TFPATCH_PYTHON, with new ops grafted on."""

def _quoted(text):
    return "'" + text.replace("'", "'\\''") + "'"

def wheel_test_info(ctx, main, library, generated, api_defs, modules, public, runner, data):
    """The DefaultInfo of such a test. graft.py describes most arguments; here they hold Files.

    Args:
      ctx: The test rule's context.
      main: The test.
      library: The shared library, or None.
      generated: Module names to lists of C++ files.
      api_defs: A list of files.
      modules: Module names to files.
      public: Module names.
      runner: run_test.py, and the files beside it.
      data: Other files that the test reads.

    Returns:
      DefaultInfo.
    """
    description = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(description, json.encode({
        "api_defs": [file.short_path for file in api_defs],
        "generated": {name: [file.short_path for file in files] for name, files in generated.items()},
        "library": library.short_path if library else None,
        "modules": {name: file.short_path for name, file in modules.items()},
        "public": public,
    }))
    entry = [file for file in runner if file.basename == "run_test.py"][0]
    words = " ".join([_quoted(file.short_path) for file in (entry, description, main)])
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, '#!/bin/sh\nexec "$TFPATCH_PYTHON" -B %s "$@"\n' % words, is_executable = True)
    files = [description, main] + ([library] if library else []) + api_defs + modules.values() + runner + data
    files += [file for sources in generated.values() for file in sources]
    return DefaultInfo(executable = script, runfiles = ctx.runfiles(files))

def _implementation(ctx):
    generated = {}
    for target, name in ctx.attr.generated.items():
        generated.setdefault(name, []).extend(target.files.to_list())
    return wheel_test_info(
        ctx,
        main = ctx.file.main,
        library = ctx.file.library,
        generated = generated,
        api_defs = ctx.files.api_defs,
        modules = {name: target.files.to_list()[0] for target, name in ctx.attr.modules.items()},
        public = ctx.attr.public,
        runner = ctx.files.runner,
        data = ctx.files.data,
    )

wheel_py_test = rule(
    implementation = _implementation,
    test = True,
    attrs = {
        "api_defs": attr.label_list(allow_files = True),
        "data": attr.label_list(allow_files = True),
        "generated": attr.label_keyed_string_dict(allow_files = True),
        "library": attr.label(allow_single_file = True),
        "main": attr.label(allow_single_file = True),
        "modules": attr.label_keyed_string_dict(allow_files = True),
        "public": attr.string_list(),
        "runner": attr.label(default = "@tfpatch//:runner"),
    },
)
