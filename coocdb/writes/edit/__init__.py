"""Removes, updates and merges stored documents."""
