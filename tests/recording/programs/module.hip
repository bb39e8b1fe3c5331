// Two kernels for programs that load their code themselves. KERNEL is the first one's name.
#include <hip/hip_runtime.h>

extern "C" __global__ void KERNEL(int* data) { data[threadIdx.x] += 1; }

// No source language could name a kernel like this.
__global__ void awkward(int* data) asm("a,\"b\"\\\t<c>\303\251");
__global__ void awkward(int* data) { *data = 0; }
