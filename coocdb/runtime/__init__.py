"""General helpers for threads, forks, progress, arrays and DuckDB connections."""
