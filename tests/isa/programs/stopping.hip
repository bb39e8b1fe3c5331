// Kernels that talk to the host, or that stop early. The argument says which one to run.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>
#include <string>

extern "C" __global__ void greet() {
  if (threadIdx.x % 50 == 0) printf("%d of %s: %.2f %lx\n", int(threadIdx.x), "three", threadIdx.x / 8.0, 1ul << 40);
}

extern "C" __global__ void insist(int value) { assert(value == 1); }

extern "C" __global__ void multiply_matrices() {
  asm volatile("s_nop 0\n v_mfma_f32_4x4x4f16 a[0:3], v[0:1], v[2:3], a[0:3]");
}

extern "C" __global__ void round_upward() {
  asm volatile("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1\n v_add_f32 v0, v0, v0");
}

extern "C" __global__ void jump(void (*function)()) { function(); }

__device__ __noinline__ int descend(volatile int* depth) { return ++*depth ? descend(depth) + *depth : 0; }

extern "C" __global__ void overflow_stack() {
  int depth = 0;
  descend(&depth);
}

int main(int, char** arguments) {
  std::string name = arguments[1];
  if (name == "greet") greet<<<1, 128>>>();
  if (name == "insist") insist<<<1, 1>>>(2);
  if (name == "multiply_matrices") multiply_matrices<<<1, 64>>>();
  if (name == "round_upward") round_upward<<<1, 64>>>();
  if (name == "jump") jump<<<1, 64>>>(reinterpret_cast<void (*)()>(0x5000));
  if (name == "overflow_stack") overflow_stack<<<1, 1>>>();
  return hipDeviceSynchronize() != hipSuccess;
}
