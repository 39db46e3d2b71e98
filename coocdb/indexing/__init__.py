"""Joins counting to storage: it turns stored tokens into an index's terms and counts."""
