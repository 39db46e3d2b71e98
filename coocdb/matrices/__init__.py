"""The numerical work on sparse matrices, dense vectors and graphs. Nothing here reads a store."""
