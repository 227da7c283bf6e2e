"""generate_api.py FOLDER SOURCE...: writes the names that the sources export, laid out as TensorFlow's API."""

import re
import sys
from pathlib import Path

for source in map(Path, sys.argv[2:]):
    text = source.read_text()
    ops = re.findall(r'REGISTER_OP\("(\w+)"', text.replace(">", "_"))
    exports = [("", f'"raw_ops.{op}"') for op in ops]
    for only_v1, names in exports + re.findall(r"@tf_export\((v1=)?(.*)\)", text):
        for public in re.findall(r"[\w.]+", names):
            *namespace, name = public.split(".")
            for folders in [["compat", "v1", *namespace]] + [namespace] * (not only_v1):
                module = Path(sys.argv[1], "v2", *folders, "__init__.py" if folders else "v2.py")
                module.parent.mkdir(parents=True, exist_ok=True)
                with module.open("a") as stream:
                    stream.write(f"from {source.stem} import {name}\n")

with Path(sys.argv[1], "v2/v2.py").open("a") as stream:
    stream.write("from . import compat\n")
