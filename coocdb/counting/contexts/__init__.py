"""The ways in which two words can occur together."""
