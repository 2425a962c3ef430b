"""What is said about a result, before it is laid out."""
