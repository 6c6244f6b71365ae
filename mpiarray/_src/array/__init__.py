"""`DistArray`, its storage, and a rank's share of it."""
