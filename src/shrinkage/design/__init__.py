"""From batches of rows to the `Problem` that every method is written against."""
