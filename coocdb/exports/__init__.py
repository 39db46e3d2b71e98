"""Writing matrices, vectors and the rows of answers as files for other tools."""
