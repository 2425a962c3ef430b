"""What each column and coefficient does."""
