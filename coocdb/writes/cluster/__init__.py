"""Changes whose work a Dask cluster does. Workers write the data, and the writer commits it."""
