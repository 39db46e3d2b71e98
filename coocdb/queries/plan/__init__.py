"""Works out which words, documents and counts a question is about."""
