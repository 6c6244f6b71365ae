"""NumPy's functions, by the chapters of the Array API standard."""
