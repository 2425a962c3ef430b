"""The penalties on θ, one a file."""
