"""What runs a loop program: vector code on the host, a CUDA kernel, or the interpreter."""
