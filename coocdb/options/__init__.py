"""Each group of options, declared once for Python and the command line."""
