"""The records that a fitted model is made of."""
