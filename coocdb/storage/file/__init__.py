"""Opens and locks a store's file, and runs transactions on it."""
