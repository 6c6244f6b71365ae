"""What moves between two layouts, and where it lies in the buffers."""
