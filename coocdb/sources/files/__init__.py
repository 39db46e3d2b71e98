"""Finds the files that a call names, and reads their bytes."""
