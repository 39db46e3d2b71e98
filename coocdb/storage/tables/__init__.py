"""Reads and writes the tables of a store."""
