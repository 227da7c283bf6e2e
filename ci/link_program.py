"""Install a program from conda-forge into tfpatch's cache, and link to it from a folder.

Usage: link_program.py NAME VERSION FOLDER
"""

import sys
from pathlib import Path

from tfpatch.cli import output
from tfpatch.effects.wheel import conda
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import TfpatchError

name, version, folder = sys.argv[1:]
try:
    with progress.shown():
        program = conda.program(name, version, say=output.say)
except TfpatchError as error:
    sys.exit(output.error(error, as_json=False))
link = Path(folder, name)
link.unlink(missing_ok=True)
link.symlink_to(program)
