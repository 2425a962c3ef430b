"""The algorithms. `choose.solve` picks one from the loss, the penalty and the problem."""
