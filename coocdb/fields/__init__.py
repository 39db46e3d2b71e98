"""Documents' fields: parsing their dates and numbers, and the types of their columns."""
