"""From what the user passes to batches of numbers: columns, their encoding, and readers."""
