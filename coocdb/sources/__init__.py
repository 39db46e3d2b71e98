"""Files and Python values become batches of documents."""
