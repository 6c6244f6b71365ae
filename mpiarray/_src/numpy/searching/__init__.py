"""Finding elements: by a condition, by size, or in a sorted array."""
