"""From a function to its statements."""
