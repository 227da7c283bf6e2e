"""Run the command line, as `python -m tfpatch`."""

from tfpatch.cli.main import main

main()
