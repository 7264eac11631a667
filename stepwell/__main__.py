"""`python -m stepwell` is the command line."""

from stepwell.cli.main import main

main()
