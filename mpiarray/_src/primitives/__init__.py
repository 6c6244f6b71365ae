"""The few ways in which blocks are computed on and moved between ranks."""
