"""Readers for formats that hold rows, such as CSV, JSON, Parquet and spreadsheets."""
