"""Fourier transforms, their frequencies and their shifts."""
