"""Sums, scans and statistics."""
