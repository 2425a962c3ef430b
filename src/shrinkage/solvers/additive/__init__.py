"""An additive model: its tables, their penalties, and the search for its pairs and steps."""
