"""A Python test that runs in the wheel's interpreter, with new ops grafted onto TensorFlow.

The variable TFPATCH_PYTHON names that interpreter.
"""

def _shell_quoted(text):
    return "'" + text.replace("'", "'\\''") + "'"

def _short_paths(files):
    return [file.short_path for file in files]

def _write_description(ctx, library, generated, api_defs, modules, public):
    """Writes the JSON file that tells graft.py what to load, and returns it."""
    description = {
        "api_defs": _short_paths(api_defs),
        "generated": {name: _short_paths(files) for name, files in generated.items()},
        "library": library.short_path if library else None,
        "modules": {name: file.short_path for name, file in modules.items()},
        "public": public,
    }
    file = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(file, json.encode(description))
    return file

def _write_script(ctx, runner, description, main):
    """Writes the shell script that Bazel runs as the test, and returns it."""
    entry_point = [file for file in runner if file.basename == "run_test.py"][0]
    paths = _short_paths([entry_point, description, main])
    arguments = " ".join([_shell_quoted(path) for path in paths])

    # With -B, Python writes no bytecode beside the sources, which are links into the tree.
    text = '#!/bin/sh\nexec "$TFPATCH_PYTHON" -B %s "$@"\n' % arguments
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, text, is_executable = True)
    return script

def wheel_test_info(ctx, main, library, generated, api_defs, modules, public, runner, data):
    """Declares the actions of such a test. The sample tree's own test rule calls this too.

    graft.py describes most of the arguments. Here they hold Files in place of paths.

    Args:
      ctx: The test rule's context.
      main: The test.
      library: The shared library, or None.
      generated: The name of each generated module, with the C++ files whose ops it wraps.
      api_defs: A list of files.
      modules: The name of each module, with its file.
      public: The names of the modules that the API generator would find by itself.
      runner: run_test.py, and the files beside it.
      data: Other files that the test reads.

    Returns:
      The rule's DefaultInfo.
    """
    description = _write_description(ctx, library, generated, api_defs, modules, public)
    script = _write_script(ctx, runner, description, main)

    files = [description, main] + api_defs + modules.values() + runner + data
    if library:
        files.append(library)
    for sources in generated.values():
        files.extend(sources)
    return DefaultInfo(executable = script, runfiles = ctx.runfiles(files))

def _wheel_py_test_impl(ctx):
    # Bazel allows labels only as the keys of a dictionary, so these two arrive reversed.
    generated = {}
    for target, name in ctx.attr.generated.items():
        generated.setdefault(name, []).extend(target.files.to_list())
    modules = {}
    for target, name in ctx.attr.modules.items():
        modules[name] = target.files.to_list()[0]

    return wheel_test_info(
        ctx,
        main = ctx.file.main,
        library = ctx.file.library,
        generated = generated,
        api_defs = ctx.files.api_defs,
        modules = modules,
        public = ctx.attr.public,
        runner = ctx.files.runner,
        data = ctx.files.data,
    )

wheel_py_test = rule(
    implementation = _wheel_py_test_impl,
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
