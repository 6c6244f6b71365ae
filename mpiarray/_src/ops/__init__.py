"""The base operations: the only functions of `DistArray`s that touch blocks."""
