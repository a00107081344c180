"""`python -m kgagent`."""

from kgagent.cli import main

main()
