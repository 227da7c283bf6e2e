"""An adopted folder as an ordinary set: its files where TensorFlow has such files, and its ops.

The C++ becomes part of TensorFlow. The Python imports `tensorflow`, so it cannot, and becomes a
Bazel package of its own.
"""

import posixpath
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from tfpatch.ground.system.files import File
from tfpatch.ground.text.starlark import buildifier
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import api, cpp, naming, places, protos
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.ops import frameworks, roles
from tfpatch.model.sets.adopted import api_defs, includes, pytest_start, tree_places
from tfpatch.model.sets.adopted.moved_python import LIBRARY_MODULE, CannotMove, Mover
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import Adopted, NewFile, Op, OpKind, WrapperKind


@dataclass(kw_only=True)
class TreeForm:
    """The entries that put an adopted folder into a tree, and what stands in the way of that."""

    files: list[NewFile] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)


def convert(adopted: Adopted, contents: Mapping[str, File]) -> TreeForm:
    """Work out the tree's form of a set from the author's files."""
    return _Converter(adopted, contents).run()


class _Converter:
    def __init__(self, adopted: Adopted, contents: Mapping[str, File]) -> None:
        self.adopted = adopted
        self.name = posixpath.basename(adopted.folder)
        self.sources = {entry.source: contents[entry.source] for entry in adopted.files}
        self.own_paths = set(self.sources)
        self.places = tree_places.choose(adopted, self.sources)
        self.definitions: list[tuple[OpDefinition, str]] = []  # each with its file in the tree
        self.form = TreeForm()
        self._supply_modules_of_protos()

    def run(self) -> TreeForm:
        for path, file in self.sources.items():
            data = file.data
            if roles.is_python(path):
                data = self._moved_python(path, data)
            elif roles.is_compiled(path):
                data = self._moved_cpp(path, data)
            source = path if path in self.own_paths else MANIFEST
            self._add(self.places[path], File(data, file.mode), source=source)

        self._add(f"{self.adopted.folder}/{LIBRARY_MODULE}.py", File(self._library_module()))
        self._add(f"{self.adopted.folder}/BUILD", File(self._build_file()))
        self._add_ops()
        self._name_clashes()
        return self.form

    def _supply_modules_of_protos(self) -> None:
        """Put a module where the Python expects a proto's, which is generated among the kernels."""
        python = [file.data for path, file in self.sources.items() if roles.is_python(path)]
        for proto in list(filter(roles.is_proto, self.sources)):
            path = protos.generated_module(proto)
            if path in self.sources or not protos.is_named_in(proto, python):
                continue
            generated = naming.module_name(protos.generated_module(self.places[proto]))
            self.sources[path] = File(f"from {generated} import *\n".encode())
            self.places[path] = f"{self.adopted.folder}/{path}"

    def _add(self, path: str, file: File, *, source: str = MANIFEST) -> None:
        entry = NewFile(
            file=path,
            contents=file,
            source=source,
            origin="adopted",
            is_listed=False,
            index=len(self.form.files),
        )
        self.form.files.append(entry)

    def _moved_python(self, path: str, data: bytes) -> bytes:
        mover = Mover(
            package=naming.module_name(self.adopted.folder),
            import_as=self.adopted.import_as,
            modules=list(filter(roles.is_python, self.sources)),
        )
        is_test = path in self.adopted.tests
        try:
            data = mover.rewritten(path, data, is_test=is_test)
            if is_test and frameworks.is_for_pytest(data, is_adopted=True):
                data = pytest_start.added_to(data, depth=path.count("/"))
        except CannotMove as error:
            self.form.obstacles.append(f"{path} cannot be moved into a tree: {error}")
        return data

    def _moved_cpp(self, path: str, data: bytes) -> bytes:
        moved = includes.with_generated_headers(self.places)
        data = includes.rewritten(data, path=path, places=moved, import_as=self.adopted.import_as)
        if roles.is_program(path) or roles.is_header(path) or not cpp.op_definitions(data):
            return data

        data, docs = api_defs.split_off_docs(data)
        for op in cpp.op_definitions(data).values():
            self.definitions.append((op, self.places[path]))
            base = api_defs.base(op, docs.get(op.name, ""))
            self._add(api.api_def_path(op.name, api.BASE_API), File(base))
            self._add(api.api_def_path(op.name, api.PYTHON_API), File(api_defs.hiding(op)))
        return data

    def _library_module(self) -> bytes:
        """Write the module that stands for the result of `load_op_library`."""
        imports = set()
        assignments = []
        for op, definition in self.definitions:
            if definition.startswith(places.USER_OPS):
                package, _, name = naming.module_name(places.USER_OPS_PY).rpartition(".")
                module = f"_{name}._gen_user_ops"  # the generated module itself moved in 2.6
            else:
                package = naming.module_name(places.PYTHON_OPS)
                name = naming.generated_module(naming.stem(definition))
                module = f"_{name}"
            imports.add(f"from {package} import {name} as _{name}")
            for function in (naming.snake_case(op.name), naming.identifier(op.name)):
                assignments.append(f"{function} = {module}.{function}")
        docstring = '"""The functions that `tf.load_op_library` gives outside the tree."""'
        return "\n".join([docstring, "", *sorted(imports), "", *assignments, ""]).encode()

    def _build_file(self) -> bytes:
        """Write the rule for the Python and its data. Wiring adds those of the tests."""
        modules = [f"{LIBRARY_MODULE}.py"]
        data = []
        for path in self.sources:
            if roles.is_python(path) and path not in self.adopted.tests:
                modules.append(path)
            elif not roles.is_code(path):
                data.append(path)

        attributes: dict[str, Value] = {
            "name": self.name,
            "srcs": modules,
            "data": data,
            "visibility": ["//visibility:public"],
            "deps": [str(places.TENSORFLOW_PY)],
        }
        rule = buildifier.call_text("py_library", attributes)
        return f'licenses(["notice"])\n\n{rule}'.encode()

    def _add_ops(self) -> None:
        """Give all ops the one library of kernels, and the first op all the tests."""
        kernels = []
        for place in self.places.values():
            is_among_kernels = place.startswith(f"{places.ADOPTED_KERNELS}/")
            if is_among_kernels and not roles.is_program(place) and not roles.is_proto(place):
                kernels.append(place)
        kernels.sort(key=lambda place: (roles.is_header(place), roles.is_gpu_code(place), place))
        tests = tuple(self.places[path] for path in self.adopted.tests)

        for op, definition in self.definitions:
            is_user_op = definition.startswith(places.USER_OPS)
            entry = Op(
                name=op.name,
                kind=OpKind.USER if is_user_op else OpKind.STANDARD,
                wrapper=WrapperKind.NONE,
                definition=definition,
                kernels=(definition, *kernels) if is_user_op else tuple(kernels),
                tests=() if self.form.ops else tests,
                origin=f"op {op.name}",
            )
            self.form.ops.append(entry)

    def _name_clashes(self) -> None:
        """Name each file of the author's whose place another file has too."""
        claims = Counter(entry.file for entry in self.form.files)
        for path, place in self.places.items():
            if claims[place] > 1 and path in self.own_paths:
                reason = f"another file becomes {place} too"
                self.form.obstacles.append(f"{path} cannot be moved into a tree: {reason}")
