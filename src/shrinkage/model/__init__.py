"""The fitted model: its parts, its predictions and its file. It holds none of the data."""
