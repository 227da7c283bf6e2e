"""link_program.py NAME VERSION FOLDER: installs a program from conda-forge into the cache, and links it there."""

import sys
from pathlib import Path

from tfpatch.cli import output
from tfpatch.effects.wheel import conda
from tfpatch.ground.system.errors import TfpatchError

name, version, folder = sys.argv[1:]
try:
    program = conda.program(name, version, output.say)
except TfpatchError as error:
    sys.exit(output.error(error, as_json=False))
link = Path(folder, name)
link.unlink(missing_ok=True)
link.symlink_to(program)
