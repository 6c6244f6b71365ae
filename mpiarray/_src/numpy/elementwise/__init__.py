"""Ufuncs, operators and other functions of single elements."""
