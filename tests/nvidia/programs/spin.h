// A kernel that takes as long as it is told.
#pragma once

#include "launch.h"

__global__ void spin(uint64_t nanoseconds) {
#ifdef __CUDA_ARCH__
  uint64_t start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
#endif
}
