"""Shows results to people: values as short text, and tables as HTML in a notebook."""
