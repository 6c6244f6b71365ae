"""Sharding rules: operand tilings in, the tilings to work in out. No data, no MPI."""
