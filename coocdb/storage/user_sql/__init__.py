"""Checks and runs the SQL that users write."""
