"""A co-occurrence database."""
