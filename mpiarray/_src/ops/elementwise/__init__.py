"""Elementwise work between any layouts."""
