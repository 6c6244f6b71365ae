"""What NumPy lacks: ghost cells and one-sided reads."""
