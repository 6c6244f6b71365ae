"""`fuse`: trace an elementwise function, and run it in one pass."""
