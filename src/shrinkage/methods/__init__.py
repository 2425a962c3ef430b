"""The methods. Each is written once, against `Problem`, and gives a path of fits."""
