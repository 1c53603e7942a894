"""Files of results: a NumPy archive of plain arrays, with a JSON description."""
