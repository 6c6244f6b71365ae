"""Functions of functions: `fuse` and `explain`."""
