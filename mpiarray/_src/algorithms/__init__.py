"""Distributed algorithms on shares, built from the primitives."""
