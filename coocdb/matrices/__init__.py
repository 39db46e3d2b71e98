"""Labelled matrices and vectors."""
