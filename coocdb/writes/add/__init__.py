"""Adds documents to a store."""
