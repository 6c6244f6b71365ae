"""Differences, convolutions, interpolation and polynomials."""
