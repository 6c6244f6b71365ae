"""Fourier transforms: from NumPy's arguments to steps, and from steps to transposes."""
