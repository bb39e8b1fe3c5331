// A kernel for programs that load their code themselves.
#include <hip/hip_runtime.h>

extern "C" __global__ void increment(int* data) { data[threadIdx.x] += 1; }
