"""Text becomes tokens, sentences and paragraphs."""
