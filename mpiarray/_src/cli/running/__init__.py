"""What lets a script that was written for one process and for NumPy run on every rank."""
