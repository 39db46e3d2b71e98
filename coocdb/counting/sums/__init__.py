"""Sums the counts of word pairs, in memory or on disk."""
