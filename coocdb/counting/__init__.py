"""Counts the word pairs of documents that are given as token ids. It never touches a store.

`rules.py` turns a batch of documents into a stream of term ids, a module of `contexts/` pairs the
terms, and `sums/` adds up the pairs. `counter.py` drives the three steps.
"""
