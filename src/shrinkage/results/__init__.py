"""What a fit leaves behind. These hold no training rows, and need only NumPy to use."""
