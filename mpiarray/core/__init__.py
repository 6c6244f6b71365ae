"""`DistArray`, and the primitives that every operation is composed of."""
