"""The Parquet files, called parts, that a cluster leaves beside a store."""
