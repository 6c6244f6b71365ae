"""`jit`: trace a function once, plan its passes and exchanges, and replay those at each call."""
