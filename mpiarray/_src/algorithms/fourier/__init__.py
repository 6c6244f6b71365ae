"""Fourier transforms of sharded arrays, by transposes and by the four-step algorithm."""
