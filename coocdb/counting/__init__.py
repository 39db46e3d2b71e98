"""Token ids become sorted runs of pair counts."""
