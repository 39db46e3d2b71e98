"""`python -m coocdb`."""

from coocdb.cli import main

main()
