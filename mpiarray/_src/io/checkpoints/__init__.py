"""A program's state, saved so that no crash loses it."""
