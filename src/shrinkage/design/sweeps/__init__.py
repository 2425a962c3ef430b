"""What a loss that is not quadratic needs of the rows: its slope and curvature, for many fits."""
