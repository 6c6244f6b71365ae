"""Random arrays whose values depend on the seed, the call order and the global index alone."""
