"""The ways to hold the data while it is tuned on, and the choice among them."""
