"""Readers for formats that hold running text, such as plain text, HTML and PDF."""
