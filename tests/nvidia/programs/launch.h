// Lets one program be built by nvcc for a GPU, and by a plain compiler for the stand-in driver.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime_api.h>

#ifndef __CUDACC__
#undef __global__
#define __global__
#endif

#define CHECK(call)                                                       \
  do {                                                                    \
    if (int failed = (call)) {                                            \
      fprintf(stderr, "line %d: %s gave %d\n", __LINE__, #call, failed);  \
      exit(1);                                                            \
    }                                                                     \
  } while (0)

using Kernel = void(uint64_t);

inline cudaError_t try_launch(Kernel *kernel, cudaStream_t stream, uint64_t argument = 0, dim3 blocks = 1,
                              dim3 threads = 1, size_t shared_bytes = 0) {
  void *arguments[] = {&argument};
  return cudaLaunchKernel(reinterpret_cast<const void *>(kernel), blocks, threads, arguments, shared_bytes, stream);
}

inline void launch(Kernel *kernel, cudaStream_t stream, int times = 1) {
  for (int i = 0; i < times; i++) CHECK(try_launch(kernel, stream));
}

inline cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}
