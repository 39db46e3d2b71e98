"""Questions to a store, answered as tables and matrices."""
