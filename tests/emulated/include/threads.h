// What the runtime offers to a kernel.
#pragma once

struct Dim3 {
  unsigned x, y, z;
};

extern "C" {
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;
extern char emulated_lanes[1024][16];  // each thread's value in a shuffle
extern long emulated_terms;             // that the running kernel has reduced
void __syncthreads();
void emulated_warp_barrier();
}
