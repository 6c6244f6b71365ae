"""Products, linear systems and factorisations."""
