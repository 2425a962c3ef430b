"""From raw rows to batches of numbers, and what must first be learnt of all the rows."""
