#include <hip/hip_runtime.h>
#include <roctracer/roctx.h>

#include "scenarios.h"

template <typename T>
__global__ void scale() {}
__global__ void other() {}

int main(int argc, char** argv) {
  std::puts("ran");
  roctxRangePush("step");
  for (int blocks = 1; blocks <= 3; blocks++) scale<float><<<blocks, 64>>>();
  roctxRangePop();
  other<<<4, 64>>>();
  OK(hipDeviceSynchronize());
  return argc > 1 ? std::atoi(argv[1]) : 0;
}
