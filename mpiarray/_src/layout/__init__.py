"""Geometry: who holds which elements, and what moves between two layouts. No data, no MPI."""
