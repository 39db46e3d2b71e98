"""`Matrix` and `Vectors`: the objects that users compute with, save, load and plot."""
